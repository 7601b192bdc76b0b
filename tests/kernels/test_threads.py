import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastcmb import CMBClassifier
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
