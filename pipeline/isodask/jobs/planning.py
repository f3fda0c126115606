"""Whether a job fits, decided before any work; and the plan that --dry-run prints."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from isodask.engine.budget import show_size
from isodask.engine.runner import Pending, Runner
from isodask.engine.steps import Step
from isodask.inputs.chunks import Shape
from isodask.recipes.base.stage import Cost
from isodask.recipes.methods import stage_costs
from isodask.settings.groups import Settings
from isodask.store.catalog import Store
from isodask_stages.errors import InputError, opt
from isodask_stages.preparation.weighting import checked_params

_ROUND_COUNTS = [count * 10**power for power in range(1, 6) for count in (1, 2, 5)][::-1]
#: Blocks that only save time may take this share of the disk that the job leaves free.
_OPTIONAL_SHARE = 0.25


@dataclass(frozen=True)
class Limits:
    """Bytes that a job may use."""

    #: The limit, and the part of it that the interpreter, the libraries and the input take.
    memory: float
    taken: float
    disk: float

    @property
    def spare(self) -> float:
        return self.memory - self.taken

    def workers(self, costs: dict[str, Cost], cores: int) -> dict[str, int]:
        fitting = {stage: int(self.spare // max(cost.task, 1)) for stage, cost in costs.items()}
        return {stage: max(1, min(cores, count)) for stage, count in fitting.items()}

    def shortage(self, costs: dict[str, Cost]) -> str | None:
        stage = max(costs, key=lambda name: costs[name].memory)
        if costs[stage].memory > self.spare:
            return (
                f"The {stage} stage needs about {show_size(self.taken + costs[stage].memory)} of "
                f"memory, and the limit is {show_size(self.memory)}. Raise {opt.memory}"
            )
        if disk_need(costs) > self.disk:
            return (
                f"This job needs about {show_size(disk_need(costs))} of disk, and its store has "
                f"room for {show_size(self.disk)}. Make room or give another {opt.store}"
            )
        return None


def disk_need(costs: dict[str, Cost]) -> float:
    return sum(cost.disk for cost in costs.values())


def optional_disk(costs: dict[str, Cost], store: Store) -> dict[str, float]:
    """What each stage may keep beyond its need: all that it asks for, or nothing."""
    room = _OPTIONAL_SHARE * (store.files.spare() - disk_need(costs))
    return {
        stage: cost.optional_disk if cost.optional_disk <= room else 0
        for stage, cost in costs.items()
    }


def check_limits(shape: Shape, rows: int, settings: Settings) -> None:
    """`rows` are those that are fitted to."""
    if rows < 2 or shape.features < 1:
        raise InputError(
            f"The input has {rows} row(s) of {shape.features} feature(s). "
            "At least 2 rows and 1 feature are needed."
        )
    if settings.metric == "precomputed" and shape.rows != shape.features:
        raise InputError(
            f"Precomputed distances must be square, and the input is {shape.rows} × "
            f"{shape.features}."
        )
    if settings.metric == "precomputed" and shape.sparse and settings.algorithm.family == "direct":
        raise InputError(
            f"MDS needs every distance. Give a dense matrix, or use {opt.method('isomap')}."
        )
    if settings.distance.is_spherical and shape.features != 2:
        raise InputError(
            f"{opt.metric(settings.metric)} needs two features, the latitude and then the "
            f"longitude, and the input has {shape.features}."
        )
    if settings.pca and settings.pca > (most := min(rows - 1, shape.features)):
        raise InputError(
            f"{opt.pca} is {settings.pca}, but {rows:,} rows of {shape.features:,} features have "
            f"at most {most:,} principal components."
        )
    checked_params(settings.distance, settings.pca or shape.features)
    counts = {opt.dims: settings.dims}
    if settings.takes("neighbors") and settings.radius is None:
        counts = {opt.neighbors: settings.neighbors, **counts}
    for name, count in counts.items():
        if count >= rows:
            raise InputError(f"{name} is {count}, but {rows} rows allow at most {rows - 1}.")


def refusal(shape: Shape, vertices: int, settings: Settings, limits: Limits) -> InputError | None:
    """Why a fit cannot run, with a number of landmarks that would let it."""
    if not (shortage := limits.shortage(stage_costs(shape, vertices, settings))):
        return None

    def fits(**changes: Any) -> bool:
        return not limits.shortage(stage_costs(shape, vertices, replace(settings, **changes)))

    if settings.path_method != "fast" and fits(path_method="fast"):
        return InputError(
            f"{shortage}, or use {opt.path_method('fast')} in place of {settings.path_method}."
        )
    if settings.takes("landmarks"):
        # More than a few thousand landmarks add time, and no accuracy that anyone would see.
        for count in _ROUND_COUNTS:
            if settings.dims < count < min(vertices, 5001) and fits(landmarks=count):
                return InputError(f"{shortage}, or approximate: {opt.landmarks(count)} would fit.")
    return InputError(f"{shortage}.")


def walk(run: Runner, recipe: Callable[[Runner], Any]) -> tuple[Runner, Pending | None]:
    """Follow a recipe for as long as the store has its steps, writing nothing."""
    dry = Runner(run.store, run.budget, run.scheduler, dry=True)
    try:
        dry.with_recovery(lambda: recipe(dry))
    except Pending as pending:
        return dry, pending
    return dry, None


def describe(
    dry: Runner, pending: Pending | None, costs: dict[str, Cost], limits: Limits, cores: int
) -> list[dict[str, Any]]:
    """Each stage as cached, partial or to compute, with the reason, its memory and its disk."""
    workers, stages = limits.workers(costs, cores), []
    optional = optional_disk(costs, dry.store)
    first = pending.step.stage if pending else None
    seen = {step.stage for step in dry.steps.values()}
    before_first = list(itertools.takewhile(lambda stage: stage != first, costs))
    for stage, cost in costs.items():
        if pending is None or (stage in seen and stage in before_first):
            status, why = "cached", ""
        elif stage != first:
            status, why = "to compute", f"follows {first}"
        elif pending.stored:
            status, why = "partial", f"{pending.stored} of {pending.step.blocks} blocks are stored"
        else:
            status, why = _why_missing(dry.store, pending.step)
        memory = limits.taken + max(cost.alone, cost.task * workers[stage])
        stages.append(
            {
                "name": stage,
                "status": status,
                "why": why,
                "memory": int(memory),
                "disk": int(cost.disk + optional[stage]),
                "optional_disk": int(optional[stage]),
            }
        )
    return stages


_SPOKEN = {
    "stop": "landmarks",
    "how": "scale",
    "drop": "missing",
    "task": "method",
    "name": "metric",
}


def _why_missing(store: Store, step: Step) -> tuple[str, str]:
    """Compares a step with the most similar one that the store has."""
    if store.record(step.name):
        return "partial", "an earlier run stopped here, or a block was damaged"
    names = [name for name in store.step_names() if name.startswith(f"{step.stage}-")]
    others = [record for record in map(store.record, names) if record]
    if step.arguments.keys() & {"content", "contents"}:
        return "to compute", "the input's content is new to this store"
    wanted, changes = step.record["parameters"], []
    for other in others:
        shared = set(other["parents"].values()) & set(step.record["parents"].values())
        changed = [
            f"{_SPOKEN.get(name.rpartition('.')[2], name.rpartition('.')[2])} changed from "
            f"{other['parameters'].get(name, 'its default')} to {value}"
            for name, value in wanted.items()
            if other["parameters"].get(name) != value
        ]
        if shared and changed:
            changes.append(
                (other["task"] != step.record["task"], -len(shared), len(changed), changed)
            )
    if changes and not min(changes)[0]:
        return "to compute", "; ".join(min(changes)[-1])
    return "to compute", "not run before with this input and these options"
