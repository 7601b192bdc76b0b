"""The asv suite. asv imports every module of its folder, so the shared workloads lie outside it."""

import importlib.util
import sys
from pathlib import Path

# Loaded by path: putting the checkout on sys.path would hide the fastcmb that asv installed.
_spec = importlib.util.spec_from_file_location(
    "benchmarks", Path(__file__).parents[1] / "__init__.py"
)
sys.modules.setdefault("benchmarks", importlib.util.module_from_spec(_spec))
