"""Settings shared by the tests, the doctests and the benchmark suite."""

import importlib.util
import os

import pytest

#: Modules that import only with an extra; their doctests need it too.
_EXTRAS = {
    "fastcmb/spark.py": "pyspark",
    "fastcmb/methods/network.py": "torch",
    "fastcmb/kernels/cuda/*": "numba_cuda",
    "fastcmb/table/gpu/*": "numba_cuda",
    "fastcmb/learners/cmb/gpu_*": "numba_cuda",
}
collect_ignore_glob = [
    path for path, module in _EXTRAS.items() if not importlib.util.find_spec(module)
]

collect_ignore = ["tests/gpu/checks.py"]  # test_cuda.py runs it in a process of its own


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, which installs everything and has the data, make a skip a failure."""
    report = yield
    if report.skipped and os.environ.get("FASTCMB_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = (
            "failed",
            f"skipped, which is not allowed here: {report.longrepr}",
        )
    return report
