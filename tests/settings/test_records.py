"""The names that records and messages use all lead somewhere."""

import ast
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from isodask import InputError, Isomap
from isodask.commands import COMMANDS
from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.estimators.classes import ESTIMATORS
from isodask.estimators.parameters import PARAMETER_NAMES
from isodask.models.rules import RULES
from isodask.recipes.methods import RECIPES
from isodask.recipes.neighbors.supervised import DISSIMILARITIES
from isodask.settings import options
from isodask.settings.methods import METHOD_OPTIONS, METHODS
from isodask_stages.metrics import METRICS
from isodask_stages.preparation.row_maps import ROW_MAPS
from support import ROOT, cloud, refusal_of

SOURCES = [
    path.read_text("utf-8") for top in ("pipeline", "stages") for path in (ROOT / top).rglob("*.py")
]


@pytest.mark.parametrize("name", METHODS)
def test_a_methods_record_agrees_with_its_recipe_and_its_estimator(name):
    method, parameters = METHODS[name], ESTIMATORS[name]().get_params()
    assert {method.recipe, method.under(METRICS["euclidean"]).recipe} <= RECIPES.keys()
    assert method.placing in RULES and method.dissimilarity in {None, *DISSIMILARITIES}
    taken = {
        option for option in METHOD_OPTIONS if PARAMETER_NAMES.get(option, option) in parameters
    }
    assert taken == set(method.options)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_a_metric_restores_what_it_reduces(metric):
    assert metric.restore(metric.reduce(1.7)) == pytest.approx(1.7)
    assert metric.row_map in {None, *ROW_MAPS}


def test_a_stage_that_the_plan_lacks_is_an_error():
    with pytest.raises(KeyError, match="no stage 'paths'"):
        Runner(None, Budget(0), workers={"input": 2}).workers_for("paths")


def test_messages_name_only_options_that_exist_and_never_by_a_literal_flag():
    known = {name for command in COMMANDS.values() for name in command.options()}
    assert {name for text in SOURCES for name in re.findall(r"\bopt\.(\w+)", text)} <= known
    calls = [
        node for text in SOURCES for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)
    ]
    errors = [ast.unparse(call) for call in calls if ast.unparse(call.func).endswith("Error")]
    assert len(errors) > 100
    assert [error for error in errors if re.search(r"--(?!help)[a-z]| -[kd]\b", error)] == []


def test_an_option_is_a_flag_or_a_parameter_and_the_users_text_stays():
    frame = pd.DataFrame(cloud(30, 2), columns=["--dims", "b"])
    frame.iloc[3, 0] = np.nan
    with pytest.raises(InputError, match=r"""column '--dims' .* use missing="drop" or"""):
        Isomap().fit(frame)
    with pytest.raises(InputError, match=r"larger radius, or use n_neighbors\."):
        Isomap(radius=1e-9).fit(cloud())
    frame.to_csv("in.csv", index=False)
    assert "use --missing drop or" in refusal_of("embed", "in.csv", "-o", "out.npy")


def test_no_two_classes_share_a_name():
    names = Counter(name for text in SOURCES for name in re.findall(r"^class (\w+)", text, re.M))
    with_stand_ins = {"Isomap", "ClassicalMDS"}
    assert {name for name, count in names.items() if count > 1} == with_stand_ins


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (options.size, "2GB", 2e9),
        (options.size, " 1.5 gib", 1.5 * 2**30),
        (options.size, 1e6, 1e6),
        (options.size, "300M", 3e8),
        (options.age, "90m", 5400),
        (options.age, "2W", 1_209_600),
        (options.age, "0s", 0),
        (options.age, "1.5 d", 129_600),
    ],
)
def test_sizes_and_ages_take_their_units(parse, text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize("text", ["GB", "d", "-1", "-1d", "", "1e999", "1.2.3", "3 moons", "nan"])
@pytest.mark.parametrize("parse", [options.size, options.age])
def test_a_size_or_an_age_that_is_none_is_refused_with_an_example(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


def test_an_age_needs_a_unit():
    with pytest.raises(ValueError, match="such as"):
        options.age("30")
