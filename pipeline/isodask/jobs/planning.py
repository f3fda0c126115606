"""Whether a job fits, decided before any work; and the plan that --dry-run prints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from isodask.engine.budget import show_size
from isodask.engine.runner import Pending, Runner
from isodask.engine.steps import Step
from isodask.inputs.chunks import Shape
from isodask.inputs.square import check_square
from isodask.recipes.base.stage import Cost
from isodask.recipes.layout import package_version
from isodask.recipes.methods import stage_costs
from isodask.settings.groups import Settings
from isodask.store.catalog import Store
from isodask_stages.errors import InputError, opt
from isodask_stages.preparation.weighting import checked_params

#: More landmarks add time, and no accuracy that anyone would see.
_ROUND_COUNTS = 5000, 2000, 1000, 500, 200, 100, 50, 20, 10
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
        workers = {}
        for stage, cost in costs.items():
            fitting = int(self.spare // max(cost.task, 1))
            workers[stage] = max(1, min(cores, fitting))
        return workers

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

    def admit(self, costs: dict[str, Cost]) -> None:
        shortage = self.shortage(costs)
        if shortage:
            raise InputError(f"{shortage}.")


def disk_need(costs: dict[str, Cost]) -> float:
    return sum(cost.disk for cost in costs.values())


def optional_disk(costs: dict[str, Cost], store: Store) -> dict[str, float]:
    """What each stage may keep beyond its need: all that it asks for, or nothing."""
    room = _OPTIONAL_SHARE * (store.files.spare() - disk_need(costs))
    allowed = dict.fromkeys(costs, 0.0)
    for stage, cost in costs.items():
        if cost.optional_disk <= room:
            allowed[stage] = cost.optional_disk
    return allowed


def check_limits(shape: Shape, rows: int, settings: Settings) -> None:
    """`rows` are those that are fitted to."""
    if rows < 2 or shape.features < 1:
        raise InputError(
            f"The input has {rows} row(s) of {shape.features} feature(s). "
            "At least 2 rows and 1 feature are needed."
        )
    check_square(shape, settings)
    if settings.distance.is_spherical and shape.features != 2:
        raise InputError(
            f"{opt.metric(settings.metric)} needs two features, the latitude and then the "
            f"longitude, and the input has {shape.features}."
        )
    most = min(rows - 1, shape.features)
    if settings.pca and settings.pca > most:
        raise InputError(
            f"{opt.pca} is {settings.pca}, but {rows:,} rows of {shape.features:,} features have "
            f"at most {most:,} principal components."
        )
    checked_params(settings.distance, settings.pca or shape.features)
    method = settings.algorithm
    counts = {opt.dims: settings.dims}
    # A layout's default is large, so it takes as many neighbours as there are.
    if settings.takes("neighbors") and not (settings.radius or method.family == "layout"):
        counts = {opt.neighbors: settings.neighbors, **counts}
    for name, count in counts.items():
        if count >= rows:
            raise InputError(f"{name} is {count}, but {rows} rows allow at most {rows - 1}.")
    _check_method(settings)


def _check_method(settings: Settings) -> None:
    name, method, dims = settings.method, settings.algorithm, int(settings.dims)
    if dims > method.most_dims:
        raise InputError(f"{opt.dims} is {dims}, but {name} gives at most {method.most_dims}.")
    if settings.neighbors < method.fewest_neighbors(dims):
        raise InputError(
            f"{opt.neighbors} is {settings.neighbors}, too few for {name} in {dims} dimensions. "
            f"Give at least {method.fewest_neighbors(dims)}."
        )
    if method.package:
        package_version(name)


def refusal(shape: Shape, vertices: int, settings: Settings, limits: Limits) -> InputError | None:
    """Why a fit cannot run, with a number of landmarks that would let it."""
    shortage = limits.shortage(stage_costs(shape, vertices, settings))
    if not shortage:
        return None

    def fits(**changes: Any) -> bool:
        return not limits.shortage(stage_costs(shape, vertices, replace(settings, **changes)))

    if settings.path_method != "fast" and fits(path_method="fast"):
        return InputError(
            f"{shortage}, or use {opt.path_method('fast')} in place of {settings.path_method}."
        )
    if settings.takes("landmarks"):
        for count in _ROUND_COUNTS:
            if settings.dims < count < vertices and fits(landmarks=count):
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
    workers = limits.workers(costs, cores)
    optional = optional_disk(costs, dry.store)
    first = pending.step.stage if pending else None
    seen = {step.stage for step in dry.steps.values()}
    is_past_first = False
    stages = []
    for stage, cost in costs.items():
        is_past_first |= stage == first
        if pending is None or (stage in seen and not is_past_first):
            status, why = "cached", ""
        elif stage != first:
            status = "to compute"
            why = f"follows {first}"
        elif pending.stored:
            status = "partial"
            why = f"{pending.stored} of {pending.step.blocks} blocks are stored"
        else:
            status, why = _why_missing(dry.store, pending.step)
        memory = limits.taken + max(cost.alone, cost.task * workers[stage])
        stages.append(
            {
                "name": stage,
                "status": status,
                "why": why,
                "memory": int(memory),
                "disk": int(cost.disk + optional[stage] + cost.possible_disk),
                "optional_disk": int(optional[stage]),
                "possible_disk": int(cost.possible_disk),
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


def _changes(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """Between two steps' parameters."""
    changes = []
    for name, value in wanted.items():
        if stored.get(name) != value:
            word = name.rpartition(".")[2]
            before = stored.get(name, "its default")
            changes.append(f"{_SPOKEN.get(word, word)} changed from {before} to {value}")
    return changes


def _why_missing(store: Store, step: Step[Any]) -> tuple[str, str]:
    """Compares a step with the most similar one that the store has."""
    if store.record(step.name):
        return "partial", "an earlier run stopped here, or a block was damaged"
    if "content" in step.arguments:
        return "to compute", "the input's content is new to this store"
    parents = set(step.record["parents"].values())
    similar = []
    for other in store.records_of(step.stage):
        shared = parents.intersection(other["parents"].values())
        changes = _changes(other["parameters"], step.record["parameters"])
        if shared and changes and other["task"] == step.record["task"]:
            similar.append((-len(shared), len(changes), changes))
    if not similar:
        return "to compute", "not run before with this input and these options"
    *_, changes = min(similar)
    return "to compute", "; ".join(changes)
