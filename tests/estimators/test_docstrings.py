"""Every public class and method has a whole numpydoc docstring, whose example runs."""

import doctest
import inspect
import re

import pytest

import isodask
from isodask import manifold
from isodask.estimators.classes import ESTIMATORS
from support import classed

STAND_INS = [
    manifold.Isomap,
    manifold.MDS,
    manifold.ClassicalMDS,
    manifold.LocallyLinearEmbedding,
    manifold.SpectralEmbedding,
]
CLASSES = [*ESTIMATORS.values(), *STAND_INS]
METHODS = {
    inspect.unwrap(member)
    for kind in CLASSES
    for name, member in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_") and member.__module__.startswith("isodask")
}
FUNCTIONS = [
    *sorted(METHODS, key=lambda f: f.__qualname__),
    manifold.trustworthiness,
    manifold.smacof,
    manifold.locally_linear_embedding,
    manifold.spectral_embedding,
]
PUBLIC = [*CLASSES, *FUNCTIONS, isodask.load_model, isodask.compare]


def names_under(heading, documented):
    found = re.search(rf"^{heading}\n-+\n(.*?)(?=^\w+\n---|\Z)", documented.__doc__, re.S | re.M)
    lines = re.findall(r"^\**(\w[\w, ]*?)(?= :|$)", found[1], re.M) if found else []
    return {name.strip() for line in lines for name in line.split(",")}


@pytest.mark.parametrize("documented", PUBLIC, ids=lambda each: each.__qualname__)
def test_it_names_its_parameters_and_its_example_runs(documented, monkeypatch):
    monkeypatch.setattr(documented, "__doc__", inspect.cleandoc(documented.__doc__))
    parameters = set(inspect.signature(documented).parameters) - {"self"}
    assert names_under("Parameters", documented) == parameters
    example = doctest.DocTestParser().get_doctest(documented.__doc__, {}, "example", None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


@pytest.mark.filterwarnings("ignore:The default value of `init`")
@pytest.mark.parametrize("kind", CLASSES, ids=lambda each: each.__qualname__)
def test_a_class_names_its_attributes_and_its_paper(kind):
    model = kind().fit(*classed())
    public = {name for name in (*dir(model), *dir(kind)) if re.fullmatch(r"[a-z]\w*_", name)}
    present = {name for name in public if hasattr(model, name)} | {"feature_names_in_"}
    documented = names_under("Attributes", kind)
    assert documented <= present
    assert kind in STAND_INS or documented == present
    assert re.search(r"References\n-+\n.+\(\d{4}\)", kind.__doc__)
