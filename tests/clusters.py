"""Real Dask and S3 processes on loopback, and a run that is disturbed at a random moment."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from platforms import KILLED
from support import start, suspended

FAULTS = ("client", "worker", "scheduler", "chunk")
#: The blocks that are left at the latest strike. Each of the last few waits for the client.
_STILL_TO_COME = 6
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for_port(port, process):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert process.poll() is None
        time.sleep(0.1)
    raise TimeoutError(port)


class Cluster:
    """`dask scheduler`, and `dask worker`s of one thread each."""

    def __init__(self, workers=2):
        self.size, self.scheduler, self.workers = workers, None, []

    def __enter__(self):
        self.revive()
        return self

    def __exit__(self, *_):
        for process in filter(None, [self.scheduler, *self.workers]):
            process.kill()
            process.wait()

    def _dask(self, *words):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *local], env=environment, **_QUIET
        )

    def revive(self):
        from distributed import Client

        if self.scheduler is None or self.scheduler.poll() is not None:
            self.__exit__()
            port = free_port()
            self.address = f"tcp://127.0.0.1:{port}"
            self.scheduler = self._dask("scheduler", "--port", str(port))
            wait_for_port(port, self.scheduler)
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < self.size:
            self.workers.append(self._dask("worker", self.address, "--nthreads", "1", "--no-nanny"))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(self.size, timeout=90)


@contextmanager
def s3_server():
    """Yields the environment in which s3://bucket/ is a moto server."""
    import s3fs

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], **_QUIET
    ) as server:
        try:
            wait_for_port(port, server)
            s3fs.S3FileSystem(key="test", secret="test", endpoint_url=url).mkdir("bucket")
            yield {
                "AWS_ENDPOINT_URL": url,
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "test",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()


def marks(store):
    return {path: path.stat().st_mtime_ns for path in Path(store).glob("*-*/*/zarr.json")}


def run_on(cluster, job, store):
    return start(
        *job, "--scheduler", cluster.address, "--store", store, "-o", f"{store}.npy", "--json"
    )


def finish(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return json.loads(out)


def _damage_a_chunk(marked, random):
    time.sleep(0.05)  # File times are coarse, and the damage must be later than its block.
    chunks = sorted(c for mark in marked for c in mark.parent.glob("*/c/**/0") if c.is_file())
    with chunks[random.integers(len(chunks))].open("r+b") as chunk:
        first = chunk.read(1)[0]
        chunk.seek(0)
        chunk.write(bytes([first ^ 1]))


def disturb(cluster, job, store, fault, random, undisturbed):
    """Run a job, strike after a random number of its blocks, and run it again.

    Returns how many blocks that were complete at the strike were written again.
    """
    moment = random.integers(1, len(marks(undisturbed)) - _STILL_TO_COME)
    process = run_on(cluster, job, store)
    while len(marks(store)) < moment:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    with suspended(process):  # It cannot finish, or start another step, meanwhile.
        before = marks(store)
        assert len(before) < len(marks(undisturbed)), "the job ended before the strike"
        if fault == "chunk":
            _damage_a_chunk(before, random)
        else:
            victims = {
                "client": process,
                "scheduler": cluster.scheduler,
                "worker": cluster.workers[0],
            }
            victims[fault].kill()
            victims[fault].wait()
    _, err = process.communicate(timeout=300)
    assert process.returncode == {"client": KILLED, "scheduler": 1}.get(fault, 0), err
    expected = np.load(f"{undisturbed}.npy")
    if process.returncode == 0:
        np.testing.assert_array_equal(np.load(f"{store}.npy"), expected)
    cluster.revive()
    finish(run_on(cluster, job, store))
    np.testing.assert_array_equal(np.load(f"{store}.npy"), expected)
    after = marks(store)
    return sum(after[mark] != written for mark, written in before.items())
