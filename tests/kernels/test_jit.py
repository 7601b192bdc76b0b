import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.builders import ROOT, python

SUM = (
    "import numpy as np; from fastcmb.kernels import bandwidth as b; a = np.array([1, 6]); "
    "print(b.read_words(a))"
)
LINK = (
    "from fastcmb.kernels import link; print(link.sigmoid_of(2**40), "
    "len(link.sigmoid_of.stats.cache_hits))"
)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(
        ROOT / "fastcmb", tmp_path / "fastcmb", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def test_import_and_help_load_nothing_heavy():
    code = """
        import contextlib, sys, fastcmb
        from fastcmb.cli.main import run
        with contextlib.suppress(SystemExit):
            run(["--help"])
        print({"numba", "numpy", "pyarrow", "sklearn"} & set(sys.modules))
    """
    assert python(code).endswith("set()")


def test_scoring_a_saved_table_loads_no_learner():
    code = """
        import sys, fastcmb
        table = fastcmb.load("tests/fixtures/model-v1.json")
        table.score({name: [None] for name in table.feature_names})
        print({"sklearn", "matplotlib", "torch", "numba.cuda"} & set(sys.modules))
    """
    assert python(code) == "set()"


def test_no_folder_to_cache_in(copy):
    (copy / "fastcmb/kernels/__pycache__").write_text(
        "a file, so that not even root can write here"
    )
    assert (
        python(SUM, copy, HOME="/dev/null", XDG_CACHE_HOME="/dev/null/x", NUMBA_CACHE_DIR="") == "7"
    )


def test_a_cache_that_fails_when_saving(copy):
    breaking = (
        "import shutil; from fastcmb.kernels import bandwidth; shutil.rmtree('c'); open('c', 'w'); "
    )
    assert python(breaking + SUM, copy, NUMBA_CACHE_DIR=str(copy / "c")) == "7"


def test_processes_start_cold_together_and_an_edit_elsewhere_recompiles(copy):
    def run(_=None):
        return python(
            LINK, copy, NUMBA_CACHE_DIR=str(copy / "c"), PYTHONDONTWRITEBYTECODE="1"
        ).split()

    with ThreadPoolExecutor(3) as pool:
        (score,) = {found[0] for found in pool.map(run, range(3))}
    assert run() == [score, "1"]
    layout = copy / "fastcmb/kernels/layout.py"
    layout.write_text(layout.read_text().replace("2.0**-40", "2.0**-41"))
    assert run()[0] != score


@pytest.mark.parametrize("damage", [b"", b"half"])
def test_a_damaged_cache_file_is_a_miss(damage, copy):
    def run():
        return python(LINK, copy, NUMBA_CACHE_DIR=str(copy / "c")).split()

    score, _ = run()
    (path,) = (path for path in (copy / "c").rglob("*") if path.is_file())
    path.write_bytes(damage and path.read_bytes()[:2000])
    assert (run(), run()) == ([score, "0"], [score, "1"])


def test_a_changed_kernel_whose_save_fails_never_runs_the_old_code(copy):
    def run(first=""):
        return python(
            first + LINK, copy, NUMBA_CACHE_DIR=str(copy / "c"), PYTHONDONTWRITEBYTECODE="1"
        ).split()[0]

    old = run()
    layout = copy / "fastcmb/kernels/layout.py"
    layout.write_text(layout.read_text().replace("2.0**-40", "2.0**-41"))
    new = run("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (3000, 3000)); ")
    assert run() == new != old


def test_a_table_compiles_only_what_it_needs(tmp_path):
    code = """
        from tests.builders import numeric, table_of
        table_of([numeric("a", [1])]).score({"a": [1.0]})
    """
    python(code, NUMBA_CACHE_DIR=str(tmp_path))
    names = {path.name.split(".")[3] for path in tmp_path.rglob("*.nbc")}
    assert names == {"open_values", "add_few_cuts", "identity", "score_rows"}
