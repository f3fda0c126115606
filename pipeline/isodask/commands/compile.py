"""`isodask compile`."""

import time
from collections.abc import Mapping
from typing import Any

from isodask.commands import Outcome
from isodask.engine.budget import allowed_cores
from isodask.engine.progress import say
from isodask_stages.errors import RunError
from isodask_stages.native import ahead, cache


def run(given: Mapping[str, Any]) -> Outcome:
    started = time.perf_counter()
    missing = ahead.missing_variants()
    if not missing:
        return Outcome({"compiled": 0, "seconds": 0.0}, ["Every kernel is compiled already"])

    say("Compiling the kernels for this processor")
    ahead.compile_all(missing, with_helper=allowed_cores() > 1)
    if ahead.missing_variants():
        folders = " or ".join(map(str, cache.folders()))
        raise RunError(
            f"Cannot keep the compiled kernels in {folders}. Set NUMBA_CACHE_DIR to a folder that "
            "you may write to."
        )
    seconds = round(time.perf_counter() - started, 1)
    summary = {"compiled": len(missing), "seconds": seconds}
    return Outcome(summary, [f"Compiled in {seconds:.0f} s. No run will have to compile."])
