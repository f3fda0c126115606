"""The measured peak of a whole process against its --memory."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import sparse

from isodask import PCA, Isomap
from isodask.engine.budget import allowed_memory
from isodask.inputs.chunks import Shape
from isodask.recipes.methods import stage_costs
from isodask.settings.groups import Settings
from platforms import only_on_linux, reads_peak_memory
from support import cloud, isodask, refusal_of, roll, start, write_csv

# The peak that the kernel reports to a parent counts the parent's own, at the fork.
MEASURED = """
import re, sys
from isodask.commands import cli
status = cli.run(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def measure(*words, limit):
    """The exit status, the messages, and the peak in MB."""
    command = [sys.executable, "-c", MEASURED, *map(str, words), "--memory", f"{limit}MB"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr, int(done.stdout.split()[-1]) * 1024 / 1e6


def assert_within(*words, limit):
    assert isodask(*words, "--store", "compiled").status == 0  # Compiling is outside the budget.
    status, messages, peak = measure(*words, limit=limit)
    assert status == 0 and peak <= limit, (messages, peak)


def smallest_limit(*words):
    status, messages, _ = measure(*words, limit=1)
    size, unit = re.search(r"needs about ([\d.]+) ([MG])B", messages).groups()
    assert status == 2
    return int(float(size) * {"M": 1, "G": 1000}[unit]) + 10


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: roll(9000)[0], "--method snn-isomap"),
        (lambda: np.r_[roll(9000)[0], [[1e7, 0, 0]]], "--method isomap"),
        (lambda: roll(20000)[0], "--method le"),
        (lambda: np.tile(cloud(2000, 40), (2, 100)) + np.arange(4000)[:, None], "--landmarks 50"),
        (lambda: np.tile(cloud(3000, 50), (100, 2)), "--method pca"),
    ],
    ids=["denoised", "float64", "le", "wide", "larger than a budget's spare"],
)
@reads_peak_memory
def test_a_job_stays_within_the_smallest_budget_that_admits_it(make, options):
    np.save("in.npy", make())
    words = "embed", "in.npy", "-o", "out.npy", *options.split()
    assert_within(*words, limit=smallest_limit(*words))


@reads_peak_memory
def test_a_few_very_long_sparse_rows_stay_within_the_budget():
    short, long = (
        sparse.random_array((count, 20_000), density=entries / 20_000, rng=count)
        for count, entries in ((3000, 8), (50, 10_000))
    )
    rows = sparse.vstack([short, long], format="csr")
    sparse.save_npz("in.npz", rows[np.diff(rows.indptr) > 0])
    for options in ("--metric cosine", "--method lle"):
        assert_within("embed", "in.npz", "-o", "out.npy", *options.split(), limit=500)


def test_the_plan_counts_long_sparse_rows_that_lie_together():
    lengths = np.r_[np.full(300, 20_000), np.ones(300_000, int)]
    needs = []
    for order in lengths, np.random.default_rng(0).permutation(lengths):
        starts = np.r_[0, np.cumsum(order)]
        columns = np.arange(starts[-1]) - np.repeat(starts[:-1], order)
        rows = sparse.csr_array((np.ones(starts[-1]), columns, starts))
        shape = Shape.of(rows, Settings())
        needs.append(stage_costs(shape, shape.rows, Settings())["neighbors"].task)
    assert needs[0] > needs[1] + 3 * 12 * 300 * 20_000


@reads_peak_memory
def test_a_wide_csv_is_read_within_the_budget():
    write_csv("in.csv", np.random.default_rng(0).integers(100, size=(30, 50_000)))
    status, messages, peak = measure("embed", "in.csv", "-o", "out.npy", "--dry-run", limit=500)
    assert status == 0 and peak <= 300, (messages, peak)


@pytest.mark.parametrize("kind", [PCA, Isomap])
@reads_peak_memory
def test_sparse_rows_are_made_dense_for_a_dense_model_a_chunk_at_a_time(kind):
    kind().fit(np.tile(cloud(30, 20), 500)).save("m")
    sparse.save_npz("in.npz", sparse.random_array((8000, 10_000), density=4e-4, rng=0).tocsr())
    assert_within("transform", "m", "in.npz", "-o", "out.npy", limit=450)


def test_compressed_text_and_images_are_judged_by_their_unpacked_size():
    Path("in.csv.gz").write_bytes(gzip.compress(b"1,2,3,4\n5,6,7,9\n" * 1_500_000))
    Path("images").mkdir()
    Image.new("RGB", (2000, 2000)).save("images/0.png")
    for number in range(1, 40):
        Path(f"images/{number}.png").hardlink_to("images/0.png")
    for name in ("in.csv.gz", "images"):
        assert f"Reading {name}" in refusal_of("embed", name, "-o", "out.npy", "--memory", "300MB")


@pytest.mark.parametrize("limit", ["max", "high", "limit_in_bytes", "soft_limit_in_bytes"])
@only_on_linux("control groups")
def test_the_default_memory_respects_a_containers_limit(tmp_path, limit):
    Path("outer/inner").mkdir(parents=True)
    Path("memory/outer").mkdir(parents=True)
    Path("outer/inner/memory.max").write_text("max\n")
    Path("memory" if "bytes" in limit else "", f"outer/memory.{limit}").write_text("123456789\n")
    Path("own").write_text("0::/outer/inner\n")
    assert allowed_memory(tmp_path, Path("own")) == 123456789


@pytest.mark.parametrize("kind", ["RLIMIT_RSS", "RLIMIT_AS", "RLIMIT_DATA"])
@only_on_linux("these limits")
def test_the_default_memory_respects_an_rlimit(kind):
    import resource

    def limit():
        resource.setrlimit(getattr(resource, kind), (2 * 10**9,) * 2)

    np.save("in.npy", roll(20000)[0])
    with start("embed", "in.npy", "--dry-run", "--path-method", "floyd", preexec_fn=limit) as job:
        assert re.search(r"the limit is (2|1\.\d+) GB", job.stderr.read())
