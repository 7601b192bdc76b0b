import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.builders import ROOT, python

pytest.importorskip("numba_cuda", reason="needs the cuda extra")


def _has_gpu():
    from numba import cuda

    return cuda.is_available()


@pytest.mark.parametrize(
    "simulated",
    ["1", "0"][: 1 + _has_gpu()],
    ids=lambda flag: "simulator" if flag == "1" else "hardware",
)
def test_the_gpu_matches_the_cpu(simulated):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "tests/gpu/checks.py",
    ]
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": simulated},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-5000:]


@pytest.mark.parametrize("name", ["score_rows", "add_moments", "add_counts", "gather"])
def test_each_kernel_compiles_to_ptx(name, monkeypatch):
    from numba import cuda
    from numba.cuda.typing.typeof import typeof

    from fastcmb.kernels import layout
    from fastcmb.kernels.cuda import memory, score, tally

    def of(dtype, *shape):
        return np.zeros(shape or 1, dtype)

    sources = of(memory.SOURCE)
    table = (of(layout.FEATURE), of(float), of(layout.TERM), of(layout.AXIS), of(np.int32), of(int))
    moments = of(layout.MOMENTS, 2, 2, 2)
    kernel, arguments = {
        "score_rows": (score.score_rows, (sources, *table, 1, 1, True, 1)),
        "add_moments": (tally.add_moments, (sources, of(tally.SUMMED), of(float), 1, 1, moments)),
        "add_counts": (tally.add_counts, (sources, of(tally.COUNTED), 1, 1, of(float))),
        "gather": (tally.gather, (sources, of(int), of(float, 2, 2))),
    }[name]
    # Numba asks the driver which card to compile device functions for; there may be none.
    monkeypatch.setattr(
        "numba.cuda.dispatcher.get_current_device",
        lambda: SimpleNamespace(compute_capability=(9, 0)),
    )
    ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(typeof, arguments)), cc=(9, 0))
    assert ".entry" in ptx and "ld.global.f64" in ptx
    assert (".shared" in ptx) == (name != "gather")


def test_asking_for_cuda_without_a_gpu_is_one_error():
    code = """
        import sys, fastcmb
        model = fastcmb.CMBClassifier().fit({"a": [1, 2]}, [0, 1])
        assert "numba.cuda" not in sys.modules
        score = lambda: model.table_.score({"a": [1]}, device="cuda")
        for call in (score, lambda: model.set_params(device="cuda").fit({"a": [1, 2]}, [0, 1])):
            try:
                call()
            except RuntimeError as error:
                print(error)
    """
    assert python(code, CUDA_VISIBLE_DEVICES="").count("CUDA cannot be used") == 2
