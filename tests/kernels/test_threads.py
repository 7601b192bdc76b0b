import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastcmb import CMBClassifier
from fastcmb.columns import binner
from fastcmb.kernels import threads
from fastcmb.scaling.workloads import resample
from tests.builders import python


def test_thread_count_follows_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (threads.thread_count(), threads.thread_count(3)) == (1, 3)
    with pytest.raises(ValueError, match="n_jobs"):
        threads.thread_count(0)


def test_an_interrupt_stops_the_remaining_tasks():
    started, released = [], threading.Event()

    def work(task):
        started.append(task)
        if threading.current_thread() is threading.main_thread():
            threading.Timer(0.2, released.set).start()
            raise KeyboardInterrupt
        released.wait(10)

    with pytest.raises(KeyboardInterrupt):
        threads.run(work, range(1000), 2)
    assert len(started) <= 2


def test_threads_share_a_table_and_their_count_changes_nothing(table, campaign):
    data = resample(campaign, 300_000)
    expected = table.score(data, n_jobs=1)
    with ThreadPoolExecutor(8) as pool:
        for scores in pool.map(lambda n: table.score(data, n_jobs=n), [2, 3, 7, None] * 2):
            np.testing.assert_array_equal(scores, expected)
    one, three = (CMBClassifier(n_jobs=n).fit(data, "y").table_ for n in (1, 3))
    np.testing.assert_allclose(one.score(campaign), three.score(campaign), atol=1e-10)
    np.testing.assert_array_equal(one.profile.features[0], three.profile.features[0])


def test_score_fork_score():
    code = """
        import os, fastcmb
        data = fastcmb.datasets.make_campaign(300_000)
        table = fastcmb.CMBClassifier().fit(data, "y").table_
        scores = table.score(data, n_jobs=2)
        if not (child := os.fork()):
            os._exit(int((table.score(data, n_jobs=2) != scores).any()))
        print(os.waitpid(child, 0)[1])
    """
    assert python(code) == "0"


def test_racing_threads_get_one_shared_value():
    inside = threading.Barrier(2, timeout=10)

    class Owner:
        @threads.Shared
        def value(self):
            inside.wait()
            return object()

    owner = Owner()
    first, second = threads.run(lambda _: owner.value, range(2), 2)
    assert first is second is owner.value


def test_a_table_holds_the_arrays_that_its_kernels_read():
    table = CMBClassifier().fit({"town": ["Köln", "München"] * 2}, [0, 1] * 2).table_
    rows = {"town": ["MÜNCHEN"]}
    expected = table.score(rows)
    arrays = list(map(weakref.ref, binner._fold_table(False)))
    binner._fold_table.cache_clear()
    assert all(array() is not None for array in arrays)
    assert table.score(rows) == expected
