"""Import what an optional extra installs."""

import importlib
from types import ModuleType


def need(module: str, extra: str) -> ModuleType:
    """Import a module, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module} ({error}); in the fastcmb folder, run: pip install ".[{extra}]"'
        ) from None
