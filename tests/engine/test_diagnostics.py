import io

from dask.callbacks import Callback
from dask.diagnostics import Profiler, ProgressBar
from dask.utils import key_split

from isodask import Isomap
from support import roll


def test_dasks_diagnostics_see_the_tasks_of_a_fit_and_of_transform():
    shown = io.StringIO()
    with Profiler() as profiler, ProgressBar(out=shown, dt=0.001):
        Isomap().fit(roll(1200)[0]).transform(roll(20, seed=1)[0])
        assert len(Callback.active) == 2
    stages = {"input", "neighbors", "graph", "paths", "centering", "eigen", "transform"}
    assert {key_split(task.key) for task in profiler.results} == stages
    assert "100% Completed" in shown.getvalue()
