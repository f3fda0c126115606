"""Where a job from Python runs."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from isodask.engine.budget import allowed_cores, allowed_memory
from isodask.engine.progress import Progress, shown, silent
from isodask.engine.schedulers import Threads, active_client
from isodask.estimators.parameters import as_parameter
from isodask.inputs.chunks import Shape
from isodask.jobs import planning
from isodask.jobs.environment import Environment, on_cluster
from isodask.jobs.planning import Limits
from isodask.models.placement import PlacedRows
from isodask.models.transform import NewRows
from isodask.outputs import privacy
from isodask.recipes.methods import stage_costs
from isodask.settings.groups import Resources, Settings
from isodask.store.catalog import Store
from isodask.store.files import files_at
from isodask.store.temporary import TemporaryFiles
from isodask_stages.errors import spell

#: Below about this many operations, starting threads takes longer than they save.
_TINY = 10**6
#: Without a store, a job that needs less disk than this needs none.
_IN_MEMORY = 200e6


def _log(message: str) -> None:
    logging.getLogger("isodask").warning(spell(message, as_parameter))


class Running(NamedTuple):
    """The parameters that say so. `memory_limit` covers what the job adds to the process."""

    n_jobs: int | None
    memory_limit: int | str | None
    store: Any
    verbose: bool | int | None

    def cores(self) -> int:
        """Negative values count back from all cores, as in scikit-learn."""
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if isinstance(jobs, int | np.integer) and jobs < 0:
            jobs = max(1, allowed_cores() + 1 + jobs)
        return Resources(workers=jobs).workers or 1

    def progress(self) -> AbstractContextManager[Progress]:
        if self.verbose:
            return shown()
        return nullcontext(silent)

    def place(self, new_rows: NewRows) -> PlacedRows:
        """On the active cluster, if there is one and a store."""
        if self.store is None or active_client() is None:
            with self.progress() as progress:
                return new_rows.place_here(self.cores(), progress)
        model = new_rows.model
        with self.environment(model.input_shape, model.settings) as cluster:
            return cluster.transform(
                new_rows.place_in_store, new_rows.cost(), model.settings, new_rows.matrix.shape
            )

    @contextmanager
    def environment(self, shape: Shape, settings: Settings) -> Iterator[Environment]:
        cores = None
        if self.n_jobs not in (None, -1):
            cores = self.cores()
        resources = Resources.pick({"memory": self.memory_limit, "workers": cores})
        limits = Limits(
            allowed_memory() if resources.memory is None else resources.memory, 0, np.inf
        )
        tiny = shape.rows * (shape.rows + 10 * shape.row_values) < _TINY
        with ExitStack() as stack:
            if self.store is None:
                planning.check_limits(shape, shape.rows, settings)
                size = planning.disk_need(stage_costs(shape, shape.rows, settings))
                # A small job's files stay in memory, but for those that the plan did not foresee.
                in_memory = 0.0
                if size < min(_IN_MEMORY, limits.memory / 8):
                    in_memory = 2 * size
                store = Store(stack.enter_context(closing(TemporaryFiles(in_memory))))
                limits = replace(limits, taken=1.5 * in_memory)
            else:
                location = Resources.pick({"store": self.store}).store
                store = Store(files_at(location, privacy.mode_for_memory))
            limits = replace(limits, disk=store.files.free())
            environment = Environment(store, self.cores(), limits, Threads(tiny), say=_log)
            environment.progress = stack.enter_context(self.progress())
            client = None
            if self.store is not None:
                client = active_client()
            yield environment if client is None else on_cluster(environment, client, resources)
