import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from isodask.engine import blas
from isodask.engine.schedulers import Threads


@pytest.mark.parametrize("kept", [threading.local, SimpleNamespace], ids=["as MKL", "as OpenBLAS"])
def test_the_limit_holds_in_every_task_and_is_restored(kept, monkeypatch):
    limit = kept()
    library = SimpleNamespace(
        filepath="library",
        get_num_threads=lambda: getattr(limit, "threads", 8),
        set_num_threads=lambda threads: setattr(limit, "threads", threads),
    )
    monkeypatch.setattr(blas, "_libraries", lambda _: [library])
    tasks, seen = {("task", i): library.get_num_threads for i in range(20)}, []
    Threads().run(tasks, 3, lambda _, threads: seen.append(threads))
    assert seen == [1] * 20 and library.get_num_threads() == 8


def test_the_limit_holds_in_one_thread_after_another_has_used_it():
    def limits():
        with blas.one_blas_thread():
            return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        assert limits() == pool.submit(limits).result() == {1}
