"""Making a claim's entry in the record from its test: the docstrings, the marks and the name.

The entries are made at collection, so that the record also lists the claims that never get to run.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_claims.plugin.commands import ClaimCommands
from pytest_claims.plugin.items import cited_phrases, line_number, mark_text, name_in_file
from pytest_claims.record import Citation, ClaimEntry, OmittedClaim
from pytest_claims.settings import Settings

# A replacement field of `str.format`, such as {n}, {rate:.0%} or {model.name}.
_FORMAT_FIELD = re.compile(r"\{(?P<name>\w+)[^{}]*\}")

# The part of a default repr that differs from run to run, as in "<Model object at 0x7f3a>".
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

# What pytest writes in a test's id for a backslash, or for a character beyond ASCII.
_ESCAPE_IN_ID = re.compile(
    r"""
      \\\\                                  # a backslash
    | \\x[a-f][0-9a-f]                      # U+00A0 to U+00FF; lower ones are control characters
    | \\u(?!d[89a-f])[0-9a-f]{4}            # up to U+FFFF, except the surrogates
    | \\U00(?:0[0-9a-f]|10)[0-9a-f]{4}      # up to U+10FFFF, the last character
    """,
    re.VERBOSE,
)


def new_entry(item: pytest.Item, settings: Settings) -> ClaimEntry:
    """Make the entry of a claim as it stands before the claim runs."""
    statement = _statement_of(item)
    parameter_id = _parameter_id(item)
    mark_names = {mark.name for mark in item.iter_markers()}
    file, _line, _name = item.location
    return ClaimEntry(
        id=item.nodeid,
        key=_record_key(item),
        statement=statement.text,
        # Whether the statement shows the parameters' values, so that reports need not add them.
        states_parameters=statement.shows_all_parameters,
        parameters=None if parameter_id is None else _unescape(parameter_id),
        # The heading under which the reports list the claim.
        section=_docstring_opening_of(getattr(item, "module", None)) or item.path.stem,
        marks=sorted(mark_names - {"parametrize"}),
        cites=_citations(item),
        # These two are the reason that the mark gives, which may be "", or None without the mark.
        expect_refuted=mark_text(item, "expect_refuted"),
        beyond=mark_text(item, "claim_beyond"),  # why the claim goes beyond the source text
        # What the claim rests on. This mark says nothing without a text, and then counts as absent.
        setting=mark_text(item, "claim_setting", keyword="text") or None,
        location=f"{file}:{line_number(item)}",
        command=ClaimCommands(item, settings).rerun(),
        verdict=None,
        outcome="not run",
    )


def omitted_entry(item: pytest.Item, reason: str | None) -> OmittedClaim:
    """Make the short entry of a deselected claim.

    `reason` is the text of its `claim_left_out` mark, or None if it has no such mark. A statement
    that does not show the test's parameters gets their id added, as in "Depth helps [3]".
    """
    statement = _statement_of(item)
    parameter_id = _parameter_id(item)
    text = statement.text
    if parameter_id is not None and not statement.shows_all_parameters:
        text += f" [{_unescape(parameter_id)}]"
    return OmittedClaim(id=item.nodeid, statement=text, reason=reason, cites=_citations(item))


def entries_of_skipped_file(file: Path, file_id: str, reason: str) -> list[ClaimEntry]:
    """Make entries for the claims of a file that skipped itself while it was being imported.

    pytest has no tests for such a file, so they are read from its text. `file_id` is pytest's id
    for the file, and `reason` is why it skipped.
    """
    module = ast.parse(file.read_bytes())
    section = _first_paragraph(ast.get_docstring(module)) or file.stem
    return [
        ClaimEntry(
            id=f"{file_id}::{name}",
            key=f"{file.stem}::{name}",
            statement=_first_paragraph(ast.get_docstring(function)) or function.name,
            section=section,
            verdict=None,
            outcome="skipped",
            message=reason,
        )
        for name, function in _find_claim_functions(module.body)
    ]


def _find_claim_functions(
    body: list[ast.stmt], prefix: str = ""
) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Yield the name and the definition of each test in `body` that has a parameter `claim`.

    A name is spelt as pytest would spell it. `prefix` is the classes around `body`: "TestModel::".
    """
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _find_claim_functions(node.body, prefix=f"{prefix}{node.name}::")
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            parameters = [*node.args.args, *node.args.kwonlyargs]
            if any(parameter.arg == "claim" for parameter in parameters):
                yield prefix + node.name, node


def package_title(claims: list[pytest.Item]) -> str:
    """Return a title for the reports from the docstring of the package that holds all the claims.

    The title is empty if no single package holds them.
    """
    modules = [getattr(item, "module", None) for item in claims]
    package_names = {getattr(module, "__package__", None) for module in modules}
    if len(package_names) != 1:
        return ""
    package_name = package_names.pop()
    if not package_name:  # The test files lie in a plain folder.
        return ""
    package = sys.modules.get(package_name)
    return _docstring_opening_of(package).removesuffix(".")


def _record_key(item: pytest.Item) -> str:
    """Return the name that follows the claim from run to run, such as "test_model::test_it[3]".

    The mark `claim_key` gives a name in place of the file's and the test's.
    """
    pinned_key = mark_text(item, "claim_key", keyword="name")
    if not pinned_key:
        return f"{item.path.stem}::{name_in_file(item)}"
    parameter_id = _parameter_id(item)
    return f"{pinned_key}[{parameter_id}]" if parameter_id else pinned_key


def _citations(item: pytest.Item) -> list[Citation]:
    """Return a citation for each distinct phrase that the test cites, without looking it up.

    An argument of `cites` that is blank or is not text is skipped here. It is refused when the
    claim runs.
    """
    phrases = [
        phrase for phrase in cited_phrases(item) if isinstance(phrase, str) and phrase.strip()
    ]
    return [Citation(phrase) for phrase in dict.fromkeys(phrases)]


class _Statement(NamedTuple):
    """A claim's statement, with the values of the test's parameters filled in."""

    text: str
    # True for "Depth 3 helps" if the depth is the test's only parameter: reports then need not add
    # the id "[3]". It is False for a test without parameters.
    shows_all_parameters: bool


def _statement_of(item: pytest.Item) -> _Statement:
    """Return a test's statement: the first paragraph of its docstring, or else its name.

    Fields that name the test's parameters are filled in, so that "Depth {n} helps" becomes "Depth 3
    helps". Any other braces stay as they are.
    """
    function_name = item.name.partition("[")[0]
    template = _docstring_opening_of(getattr(item, "function", None)) or function_name
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    text, filled_names = _fill_in_fields(template, parameters)
    has_parameters = bool(parameters)
    shows_all_parameters = has_parameters and filled_names == parameters.keys()
    return _Statement(text, shows_all_parameters)


def _fill_in_fields(template: str, parameters: dict[str, object]) -> tuple[str, set[str]]:
    """Return the template with its fields filled in, and the names of the parameters it shows."""
    filled_names = set()

    def fill_in(field: re.Match[str]) -> str:
        """Return the text that replaces one field, and note its parameter as shown."""
        text = _text_for_field(field, parameters)
        if text is None:
            return field.group()  # It stays as it is written.
        filled_names.add(field["name"])
        return text

    return _FORMAT_FIELD.sub(fill_in, template), filled_names


def _text_for_field(field: re.Match[str], parameters: dict[str, object]) -> str | None:
    """Return the text that replaces one field of a statement, or None if the field has to stay.

    With the parameters {"rate": 0.05}, the field "{rate:.0%}" gives "5%", and "{x}" gives None.
    """
    name = field["name"]
    if name not in parameters:  # These braces are part of the text, as in a formula.
        return None
    try:
        return _format_parameter(field.group(), name, parameters[name])
    except Exception:  # The value can't be formatted in that way.
        return None


def _format_parameter(field_text: str, name: str, value: object) -> str:
    """Format the value of the parameter `name` as `field_text` asks: "{rate:.0%}" may give "5%".

    The text is on one line, and has no memory addresses, so that it is the same in every run. In a
    field without a format, such as "{model}", a function or a class is shown by its name.
    """
    text = field_text.format(**{name: value})
    is_plain_field = field_text == "{" + name + "}"
    if is_plain_field and callable(value):
        text = getattr(value, "__name__", text)
    return " ".join(_MEMORY_ADDRESS.sub("", text).split())


def _parameter_id(item: pytest.Item) -> str | None:
    """Return what stands in brackets after a parametrised test's name, or None for another test."""
    return item.callspec.id if hasattr(item, "callspec") else None


def _unescape(parameter_id: str) -> str:
    r"""Turn the escapes in a test's id back into characters, so that \xf6 reads as ö."""
    return _ESCAPE_IN_ID.sub(_character_for_escape, parameter_id)


def _character_for_escape(escape: re.Match[str]) -> str:
    """Return the character that one escape stands for, as Python would read it in a string."""
    escape_as_bytes = escape.group().encode()  # The codec that reads escapes takes only bytes.
    return escape_as_bytes.decode("unicode_escape")


def _docstring_opening_of(documented: object) -> str:
    """Return the first paragraph of the docstring of a function or a module.

    The result is "" if there is no docstring, or if `documented` is None.
    """
    return _first_paragraph(documented.__doc__) if documented else ""


def _first_paragraph(docstring: str | None) -> str:
    """Return the text before a docstring's first blank line, on one line."""
    paragraphs = inspect.cleandoc(str(docstring or "")).split("\n\n")
    return " ".join(paragraphs[0].split())
