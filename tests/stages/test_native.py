"""Compiling and loading kernels."""

import os
import re
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import psutil
import pytest

from isodask_stages.errors import RunError
from isodask_stages.native import ahead, cache, calling, compiler, variants
from support import isodask, summary_of


def test_kernels_are_right_without_avx_and_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    script = """
from sklearn.manifold import Isomap
from support import disparity, np, roll
import isodask
from isodask_stages.native import calling
rows = roll(1000)[0] @ np.linalg.qr(np.random.default_rng(0).normal(size=(20, 3)))[0].T
found = isodask.Isomap().fit_transform(rows)
assert calling.processor() == ("generic", "")
assert disparity(found, Isomap(n_neighbors=10).fit_transform(rows)) < 1e-8
"""
    changes = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    environment = os.environ | changes | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_kernels_compile_even_if_numbas_jit_is_disabled(tmp_path):
    script = """
import numba, numpy as np
from isodask_stages.distances.pairs import pair_distances
rows = np.arange(80.0).reshape(2, 40)
assert pair_distances(rows, [0], rows, [1], 1) == 1600 and numba.config.DISABLE_JIT
"""
    changes = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | changes, check=True)
    assert list(tmp_path.glob("isodask/*.o"))


def test_cached_kernels_are_keyed_by_their_target_and_compiler():
    keys = {cache._build_key.__wrapped__()}
    with mock.patch("llvmlite.binding.get_process_triple", lambda: "another-linux-gnu"):
        keys.add(cache._build_key.__wrapped__())
    with mock.patch(
        "importlib.metadata.version", lambda name: "0" if name == "numba" else version(name)
    ):
        keys.add(cache._build_key.__wrapped__())
    assert len(keys) == 3


def test_a_change_in_how_numba_passes_arrays_is_an_error_before_any_kernel_runs(monkeypatch):
    flatten = calling._flatten

    def strides_before_shape(values):
        if len(values) < 3:
            return flatten(values)
        _, matrix, number = values
        return [*flatten(values)[:-5], *matrix.strides, *matrix.shape, number]

    compiler._check_convention.__wrapped__()
    monkeypatch.setattr(calling, "_flatten", strides_before_shape)
    with pytest.raises(RunError, match="passes arrays in a way"):
        compiler._check_convention.__wrapped__()


def test_every_kernel_is_listed_with_variants_that_give_their_own_lines():
    lines = [line for part in variants.listed_lines() for line in part]
    listed = list(map(variants.Variant.from_line, lines))
    assert [variant.line() for variant in listed] == lines and len(set(lines)) == len(lines)
    for variant in listed:
        assert variants.signature_of(variant.example_arguments()) == variant.signature
    kernels = set()
    for file in Path(variants.__file__).parent.parent.rglob("*.py"):
        source = file.read_text("utf-8")
        kernels |= {(file.stem, name) for name in re.findall(r"@kernel\ndef (\w+)", source)}
    functions = {variant.function for variant in listed}
    assert {(each.__module__.split(".")[-1], each.__name__) for each in functions} == kernels


@pytest.fixture
def three_kernels(tmp_path, monkeypatch):
    """As if there were no others, and none of them was compiled."""
    usual, _ = variants.listed_lines()
    lines = [line for line in usual if line.startswith("graph.")]
    assert len(lines) == 3
    monkeypatch.setattr(ahead, "listed_lines", lambda: (lines, []))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))


BUILDS_A_GRAPH = """
import sys, numpy as np
from isodask_stages.graph import Edges, build_graph, traverse
assert traverse(build_graph(3, Edges(np.arange(2), np.arange(1, 3), np.ones(2)))).hops[-1] == 2
print("numba" in sys.modules)
"""


def test_a_run_that_compiles_says_so_once_and_none_does_after_the_command(three_kernels):
    def run():
        done = subprocess.run(
            [sys.executable, "-c", BUILDS_A_GRAPH], capture_output=True, text=True
        )
        return done.stdout.strip(), done.stderr.splitlines()

    has_numba, (message,) = run()
    assert has_numba == "True" and "Compiling" in message and "isodask compile" in message
    shutil.rmtree("kernels")
    assert [summary_of("compile")["compiled"] for _ in range(2)] == [3, 0]
    assert run() == ("False", [])


def test_compiling_with_nowhere_to_keep_the_kernels_is_an_error(three_kernels):
    Path("kernels").touch()
    result = isodask("compile")
    assert result.status == 1 and "NUMBA_CACHE_DIR" in result.err


def test_a_helper_starts_only_if_something_is_compiled_and_ends_with_the_job(three_kernels):
    def helpers():
        return [each for each in psutil.Process().children() if ahead.__name__ in each.cmdline()]

    with ahead.helping_with_isomap():
        assert not helpers()
        cache.object_code(ahead.missing_variants()[-1])
        while ahead.missing_variants():
            assert helpers() or not ahead.missing_variants()
            time.sleep(0.05)
    assert not helpers()
