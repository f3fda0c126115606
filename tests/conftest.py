import gc
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=200
)
settings.load_profile("quick")
pytest.register_assert_rewrite("support", "oracle")


def pytest_collection_finish():
    """The libraries' objects are many and never garbage, so the collector need not visit them."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_listed_kernels_alone():
    """Or `isodask compile` would leave something to compile."""
    from isodask_stages.native import LOADED, variants

    before = set(LOADED)
    yield
    called = {variant.line() for variant in LOADED.keys() - before}
    unlisted = called.difference(*variants.listed_lines())
    assert not unlisted, "Cast the arguments, or add to variants.txt:\n" + "\n".join(unlisted)
