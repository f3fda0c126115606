import os
import subprocess
import sys

import pytest

from isodask import Isomap
from platforms import only_on_linux
from support import cloud

FIT = """
import numpy, isodask
model = isodask.Isomap(verbose=True).fit(numpy.random.default_rng(0).random((300, 3)))
"""


def test_a_log_gets_lines_only_when_asked(capsys):
    Isomap().fit(cloud()).transform(cloud(seed=1))
    assert capsys.readouterr() == ("", "")
    Isomap(verbose=1).fit(cloud()).transform(cloud(seed=1))
    out, err = capsys.readouterr()
    assert not out and "neighbors: started" in err and "transform: started" in err


@only_on_linux("a pseudo-terminal that reports its end as an error")
def test_a_terminal_gets_bars():
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen([sys.executable, "-c", FIT], stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # The terminal closes with the process.
            while True:
                shown += os.read(ours, 4096)
    assert process.returncode == 0
    assert "neighbors" in shown.decode() and "━" in shown.decode()


def test_a_notebook_gets_one_output_that_is_updated():
    manager = pytest.importorskip("jupyter_client.manager")
    messages = []
    with manager.run_kernel() as kernel:
        reply = kernel.execute_interactive(FIT, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok"
    kinds = [message["msg_type"] for message in messages]
    assert kinds.count("display_data") == 1 and "stream" not in kinds
    last = [m for m in messages if m["msg_type"] == "update_display_data"][-1]["content"]["data"]
    assert "<progress" in last["text/html"]
    for line in last["text/plain"].splitlines():
        done, total = line.split()[1].split("/")
        assert done == total
    assert "eigen" in last["text/plain"]
