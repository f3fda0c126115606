"""The manual's SLURM recipe, on a cluster of one node that listens on loopback only.

It needs Debian's slurm-wlm, and dask-jobqueue. The daemons run as the current user, from a
temporary folder, and are stopped at the end.
"""

import getpass
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import zarr
from dask.distributed import Client
from dask_jobqueue import SLURMCluster

import measure
import shapes
from isodask import Isomap

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
import clusters

_CONFIG = """ClusterName=isodask
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes={host} Default=YES State=UP
"""


@contextmanager
def daemon(*words):
    with open(f"{words[0]}.log", "w") as log, subprocess.Popen(words, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def slurm():
    folder, ports = Path.cwd(), {name: clusters.free_port() for name in ("controller", "node")}
    host = socket.gethostname().partition(".")[0]
    config = _CONFIG.format(host=host, user=getpass.getuser(), folder=folder, **ports)
    Path("slurm.conf").write_text(config)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    Path("munge.key").touch(0o600)
    Path("munge.key").write_bytes(os.urandom(128))
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{option}={folder}/munge.{name}" for option, name in files.items()]
    with ExitStack() as stack:
        # --force lets its socket be in a folder that only this user can enter.
        munged = stack.enter_context(daemon("munged", "--foreground", "--force", *munge))
        while not Path("munge.socket").exists():
            assert munged.poll() is None, Path("munged.log").read_text()
            time.sleep(0.1)
        clusters.wait_for_port(ports["controller"], stack.enter_context(daemon("slurmctld", "-D")))
        clusters.wait_for_port(ports["node"], stack.enter_context(daemon("slurmd", "-D")))
        yield


def run(how):
    rows = shapes.roll(30_000, np.random.default_rng(0))[0]
    zarr.create_array(f"{how}.zarr", data=rows[:20_000])
    local = Isomap().fit(rows[:20_000])
    options = {
        "scheduler_options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "worker_extra_args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
    }
    with SLURMCluster(cores=1, memory="2GB", walltime="00:10:00", **options) as cluster:
        if how == "fixed":
            cluster.scale(jobs=2)
        else:
            cluster.adapt(maximum_jobs=2)
        with Client(cluster):
            model, started = Isomap(store=f"{how}-store"), time.perf_counter()
            found = model.fit_transform(zarr.open(f"{how}.zarr"))
            placed = model.transform(rows[20_000:])
            seconds = time.perf_counter() - started
    np.testing.assert_array_equal(found, local.embedding_)
    np.testing.assert_allclose(placed, local.transform(rows[20_000:]), atol=1e-9)
    jobs = len(list(Path().glob("slurm-*.out")))
    print(f"{how}: the local result in {seconds:.0f} s; {jobs} SLURM jobs have run so far")


if __name__ == "__main__":
    with measure.scratch_folder(), slurm():
        run("fixed")
        run("adaptive")
