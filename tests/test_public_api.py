"""The public names: how they are listed and imported, and what their docstrings hold."""

import ast
import inspect
import os
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_claims
from harness import ROOT
from pytest_claims import FOLDER, Claim, Quantity, RecordedRuns, sampled_from, trial

# The special methods that a user calls, by writing an operator.
OPERATORS = re.compile(
    r"__(r?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor)|matmul|[lg][te]|eq|ne"
    r"|neg|pos|abs|invert|round|getitem)__"
)
# These are made by users. All other classes are only returned to them.
CONSTRUCTED = ["Session"]
# The reports call this from another package, so it has no underscore. It is not for users.
INTERNAL = ["Check.sequential_rule"]


def public_objects():
    """Return each public name's object, and each public method of a public class, by name."""
    objects = {name: getattr(pytest_claims, name) for name in pytest_claims.__all__}
    for class_name, cls in list(objects.items()):
        if not inspect.isclass(cls):
            continue
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            is_operator = OPERATORS.fullmatch(name) and class_name not in ("Placeholder", "Command")
            if is_operator or not name.startswith("_"):
                objects[f"{class_name}.{name}"] = method
    objects["FOLDER / name"] = type(FOLDER).__truediv__
    objects["example[key]"] = type(sampled_from([0])).__getitem__
    return objects


PUBLIC = public_objects()


def documented_parameters(docstring):
    """Return the names under the heading "Parameters", without any stars."""
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n\w[\w ]*\n-+\n|\Z)", docstring, re.M | re.S)
    return re.findall(r"^\**(\w+)", section[1], re.M) if section else []


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in INTERNAL])
def test_a_docstring_has_each_parameter_and_an_example(name):
    public = PUBLIC[name]
    docstring = inspect.getdoc(public)
    assert "\nExamples\n--------\n" in docstring
    assert ">>> " in docstring
    if inspect.isfunction(public) or name in CONSTRUCTED:
        signature = inspect.signature(public)
        parameters = [parameter for parameter in signature.parameters if parameter != "self"]
        assert documented_parameters(docstring) == parameters
        if signature.return_annotation not in (None, "None"):
            assert "\nReturns\n-------\n" in docstring


def test_the_three_lists_of_public_names_agree():
    tree = ast.parse(Path(pytest_claims.__file__).read_text())
    for_type_checkers = next(node for node in tree.body if isinstance(node, ast.If))
    imported = set()
    for statement in for_type_checkers.body:
        imported |= {alias.asname or alias.name for alias in statement.names}
    assert imported == set(pytest_claims.__all__) == set(pytest_claims._MODULE_OF_NAME)


@pytest.mark.processes
def test_dir_lists_the_public_names_without_importing_numpy():
    program = "import sys, pytest_claims; print(*dir(pytest_claims), 'numpy' in sys.modules)"
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "lib")}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    *names, has_numpy = output.split()
    assert {name for name in names if not name.startswith("__")} == set(pytest_claims.__all__)
    assert has_numpy == "False"


def test_the_overview_names_everything():
    for name in pytest_claims.__all__:
        assert re.search(rf"\b{name}\b", pytest_claims.__doc__)
    assert "class Quantity(" in pydoc.render_doc(pytest_claims, renderer=pydoc.plaintext)


@pytest.mark.parametrize(
    ("cls", "expected"),
    [
        (Quantity, "across at conjugate dropna fillna local log map named"),
        (RecordedRuns, "dropna highest last lowest where"),
        (Claim, "curve equal figure greater less measure reproduces table usually"),
    ],
)
def test_help_on_a_class_shows_no_internals(cls, expected):
    assert [name for name in dir(cls) if not name.startswith("_")] == expected.split()


def test_what_is_returned_has_the_exported_types(claim):
    runs = pytest_claims.recorded({"accuracy": [0.91, 0.92, 0.93]})
    table = claim.table({"ours": {"wine": runs["accuracy"]}})
    assert isinstance(runs, RecordedRuns)
    assert isinstance(claim.measure(runs["accuracy"]), pytest_claims.Check)
    assert isinstance(table, pytest_claims.Table)
    assert isinstance(table["ours", "wine"], pytest_claims.Cell)
    assert "Examples" in inspect.getdoc(table.to_latex)


def test_a_misspelt_keyword_is_an_error_of_the_claim_even_if_it_is_caught(session):
    claim = session.claim("It holds.")
    with pytest.raises(TypeError, match="no keyword 'alhpa', only a, b, by, alpha, min_seeds"):
        claim.greater(trial(lambda seed: seed), 0, alhpa=0.05)
    session.close()
    assert session.record.claims[0].verdict == "error"
