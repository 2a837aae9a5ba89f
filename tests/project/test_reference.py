"""The reference pages against the code that they describe."""

import inspect
import re
import runpy

import msgspec
import pytest

import pytest_claims
from harness import ROOT
from pytest_claims import record, settings
from pytest_claims.plugin import _MARKS

# record.md leaves the fields of these to the docstrings of the public classes.
PUBLIC_CLASS_OF_STRUCT = {
    record.Check: pytest_claims.Check,
    record.Cell: pytest_claims.Cell,
    record.CurveEntry: pytest_claims.Curve,
    record.TableEntry: pytest_claims.Table,
}
STRUCTS = [each for each in vars(record).values() if isinstance(each, type(msgspec.Struct))]


def page(name):
    return (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def list_messages():
    return runpy.run_path(str(ROOT / "docs/tools/list_messages.py"))


def test_the_api_page_has_each_public_name_once():
    shown = re.findall(r"<!-- docstring: (\w+) -->", page("api.md"))
    assert sorted(shown) == sorted(pytest_claims.__all__)


def test_the_options_page_has_each_setting():
    keys = [f"`claims_{name}`" for name in settings.SETTING_TYPES]
    assert [key for key in keys if key not in page("options.md")] == []


def test_the_marks_page_has_each_mark():
    names = [re.match(r"\w+", mark)[0] for mark in _MARKS]
    assert [name for name in names if f"| `{name}" not in page("marks-and-outcomes.md")] == []


@pytest.mark.parametrize("struct", STRUCTS, ids=lambda struct: struct.__name__)
def test_each_field_of_the_record_is_described(struct):
    if struct in PUBLIC_CLASS_OF_STRUCT:
        docstring = inspect.getdoc(PUBLIC_CLASS_OF_STRUCT[struct])
        entries = re.findall(r"^([\w, ]+) : ", docstring, re.M)
        described = ", ".join(entries).split(", ")
    else:
        described = re.findall(r"`(\w+)`", page("record.md"))
    assert [name for name in struct.__struct_encode_fields__ if name not in described] == []


def test_the_list_of_messages_is_fresh(list_messages):
    is_fresh = page("messages.md") == list_messages["page_text"]()
    assert is_fresh, "A message has changed. Run: python docs/tools/list_messages.py"


def test_each_quoted_error_is_in_the_source(list_messages):
    modules = list_messages["PACKAGE"].rglob("*.py")
    messages = [each for path in modules for each in list_messages["messages_in"](path)]
    quotes = re.findall(r'^### "(.*)"$', page("errors.md"), re.M)
    assert len(quotes) == page("errors.md").count("\n### ")

    def is_in_a_message(quote):
        pattern = ".*".join(map(re.escape, quote.split("…")))
        return any(re.search(pattern, message) for message in messages)

    assert [quote for quote in quotes if not is_in_a_message(quote)] == []
