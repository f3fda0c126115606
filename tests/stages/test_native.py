"""Compiling and loading kernels."""

import os
import subprocess
import sys
from importlib.metadata import version
from unittest import mock

import numpy as np
import pytest

from isodask_stages import native
from isodask_stages.errors import RunError
from isodask_stages.native import compiler


def test_kernels_are_right_without_avx_and_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    script = """
from sklearn.manifold import Isomap
from support import disparity, np, roll
import isodask
from isodask_stages import native
rows = roll(1000)[0] @ np.linalg.qr(np.random.default_rng(0).normal(size=(20, 3)))[0].T
found = isodask.Isomap().fit_transform(rows)
assert native.processor() == ("generic", "")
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
    keys = {native._build_key.__wrapped__()}
    with mock.patch("llvmlite.binding.get_process_triple", lambda: "another-linux-gnu"):
        keys.add(native._build_key.__wrapped__())
    with mock.patch(
        "importlib.metadata.version", lambda name: "0" if name == "numba" else version(name)
    ):
        keys.add(native._build_key.__wrapped__())
    assert len(keys) == 3


def test_a_change_in_how_numba_passes_arrays_is_an_error_before_any_kernel_runs(monkeypatch):
    flatten = native._flatten

    def strides_before_shape(value):
        fields = list(flatten(value))
        if isinstance(value, np.ndarray):
            fields[5:] = fields[5 + value.ndim :] + fields[5 : 5 + value.ndim]
        return fields

    compiler._check_convention.__wrapped__()
    monkeypatch.setattr(native, "_flatten", strides_before_shape)
    with pytest.raises(RunError, match="passes arrays in a way"):
        compiler._check_convention.__wrapped__()
