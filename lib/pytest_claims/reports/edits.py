"""Putting into words the fields that differ between two nights.

`history/differences.py` finds each `FieldChange`. The commonest fields have a wording of their own
here. Any other is written by its name, as in "resolution 0.01 -> 0.1", so a field that is new to
the record is named without a change to this module.

In a change, `old` and `new` are the field's two values. `was` and `now` are the objects that hold
them, such as two checks. If the field is a dict, `item` names the entry that has changed, as
"numpy" does in the field "Environment.versions".
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from pytest_claims.history.differences import BlindSpot, Differences
from pytest_claims.history.fields import FieldChange, is_list_of_objects, items_by_name
from pytest_claims.record import Check, Environment, X
from pytest_claims.reports import regions, sentences, words

EditKind = Literal[
    "statement",
    "paragraph",
    "check",
    "rule",
    "margin",
    "experiment",
    "data",
    "other",
    "environment",
]

_SHORT_COMMIT_LENGTH = 12
_MAX_CHECKS_NAMED = 5
_MAX_PACKAGES_NAMED = 3

# The texts of the other kinds say by themselves what they are about.
_KINDS_SAID_FIRST = {"statement", "rule", "margin", "experiment", "data"}

# A change of each field on the left only repeats that of one on its right, if that has changed too.
_IMPLIED_BY = {
    "Check.choices": {"Check.sides"},
    "Check.condition": {"Check.sides"},
    "Check.constants": {"Check.sides"},
    "Check.experiments": {"Check.sides", "ChoiceEntry.chosen"},
    "Check.least_seeds": {"Check.min_seeds", "Check.max_seeds", "Check.rules"},
    "ChoiceEntry.code": {"Check.sides"},
    "ClaimEntry.curves": {"ClaimEntry.checks"},
    "ClaimEntry.marks": {"ClaimEntry.expect_refuted", "ClaimEntry.beyond", "ClaimEntry.setting"},
    "ClaimEntry.tables": {"ClaimEntry.checks"},
    "ConditionEntry.constants": {"Check.sides"},
    "ConditionEntry.sides": {"Check.sides"},
    "ConditionEntry.symbol": {"Check.sides"},
    "CountedRows.sources": {"Check.sides"},
    "CurveEntry.lines": {"ClaimEntry.checks"},
    "Environment.uncommitted": {"Environment.dirty"},
    "ExperimentEntry.call": {"Check.sides", "ChoiceEntry.chosen"},
    "RowSource.best": {"Check.sides"},
    "RowSource.best_in": {"Check.sides"},
    "RowSource.column": {"Check.sides"},
}

# The kind of each field that is written by its name. Any that is not listed is of the kind "other".
_KIND_BY_FIELD: dict[str, EditKind] = {
    "Check.alpha": "margin",
    "Check.bounds": "rule",
    "Check.examples": "data",
    "Check.folds": "rule",
    "Check.least_seeds": "rule",
    "Check.min_seeds": "rule",
    "Check.resolution": "rule",
    "Check.rule": "rule",
    "Check.test": "rule",
    "Check.yes_or_no": "rule",
    "ChoiceEntry.candidates": "experiment",
    "ExperimentEntry.call": "experiment",
    "RunEntry.allows_inconclusive": "rule",
}

# What to call an item of `ExperimentEntry.inputs`, such as "file:train.csv", by its first part.
_INPUT_NAMES = {
    "function": "the function {}",
    "argument": "the argument {}",
    "module": "the code or data that it uses from {}",
    "revision": "the commit that {} names",
    "file": "the file {}",
    "variable": "the environment variable {}",
}
_ENVIRONMENT_NAMES = {"python": "Python", "cpu": "CPU", "gpus": "GPU"}
_BLIND_SPOT_NAMES: dict[BlindSpot, str] = {
    "code": "code that is not in git",
    "inputs": "all that was read",
    "examples": "the content of the examples",
}


class Edit(NamedTuple):
    """One change in words."""

    kind: EditKind
    text: str  # such as "alpha 0.001 -> 0.05"

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}" if self.kind in _KINDS_SAID_FIRST else self.text


def describe_changes(changes: list[FieldChange]) -> dict[Edit, FieldChange]:
    """Put the changes into words, and say nothing twice.

    Each key of the result is an edit, and its value is the first change that gave those words. A
    caller can thereby trace an edit back to its field.
    """
    changed_fields = {change.field for change in changes}
    edits: dict[Edit, FieldChange] = {}
    for change in changes:
        if _only_repeats_another(change, changed_fields):
            continue
        if not _adds_or_removes_check(change):  # those are worded together, below
            edits.setdefault(_describe(change), change)
    return edits | _added_and_removed_checks(changes)


def _only_repeats_another(change: FieldChange, changed_fields: set[str]) -> bool:
    """Tell whether a change follows from another, as a new experiment does from a new side."""
    return any(field in changed_fields for field in _IMPLIED_BY.get(change.field, ()))


def _adds_or_removes_check(change: FieldChange) -> bool:
    """Tell whether the change is that a claim has gained a check, or has lost one."""
    return change.field == "ClaimEntry.checks"


def possible_causes(differences: Differences, when: str) -> str:
    """Say in one clause what has changed between two nights, or that no change was found.

    `when` is a phrase for the time, such as "then". The clause may then be "changed then: numpy:
    2.1.0 -> 2.2.0", or "nothing changed then but the seeds".
    """
    edits = describe_changes(differences.changes)
    if edits:
        change_by_text = {str(edit): change for edit, change in edits.items()}
        return f"changed {when}: {join_briefly(change_by_text)}"
    return no_change(when, differences.blind_spots, differences.has_new_seeds)


def join_briefly(change_by_text: dict[str, FieldChange]) -> str:
    """Join the changes' texts, but only count the packages that came or went if they are many.

    A package with a new version is a likelier cause than those, and so is always named.
    """
    came_or_went = [
        text
        for text, change in change_by_text.items()
        if _is_of_package(change) and not _has_both_values(change)
    ]
    if len(came_or_went) <= _MAX_PACKAGES_NAMED:
        return "; ".join(change_by_text)
    named = [text for text in change_by_text if text not in came_or_went]
    names_a_package = any(_is_of_package(change_by_text[text]) for text in named)
    count = words.plural(len(came_or_went), "other package" if names_a_package else "package")
    return "; ".join([*named, f"{count} added or removed"])


def _is_of_package(change: FieldChange) -> bool:
    return change.field == "Environment.versions"


def _has_both_values(change: FieldChange) -> bool:
    return change.old is not None and change.new is not None


def no_change(when: str, blind_spots: set[BlindSpot], has_new_seeds: bool) -> str:
    """Say that no change was found, at the time that `when` names: "nothing changed then".

    With a blind spot, something may have changed unseen. So the clause is then more careful: "the
    records show no change then, though they do not cover code that is not in git".
    """
    if blind_spots:
        missed = [name for spot, name in _BLIND_SPOT_NAMES.items() if spot in blind_spots]
        found = "new seeds and no other change" if has_new_seeds else "no change"
        return f"the records show {found} {when}, though they do not cover {' or '.join(missed)}"
    return f"nothing changed {when} but the seeds" if has_new_seeds else f"nothing changed {when}"


def check_name(check: Check) -> str:
    """Name a check within its claim: by its label, or else by the code that it measures."""
    return check.label or sentences.measured_code(check) or check.key


def _describe(change: FieldChange) -> Edit:
    """Word one change, in its field's own way if it has one."""
    if change.field in _WORDING_BY_FIELD:
        return _WORDING_BY_FIELD[change.field](change)
    if change.field.startswith("Environment."):
        return _environment_edit(change)
    return _edit_by_name(change)


def _edit_by_name(change: FieldChange) -> Edit:
    """Word the change of any field by its name and its values: "resolution 0.01 -> 0.1"."""
    name = _short_name(change)
    if change.item is not None:  # only one entry of a dict has changed
        name += f" {change.item}"
    kind = _KIND_BY_FIELD.get(change.field, "other")
    return Edit(kind, f"{name} {_value_text(change.old)} -> {_value_text(change.new)}")


def _short_name(change: FieldChange) -> str:
    """Return the name of a changed field without its class: "alpha" for "Check.alpha"."""
    return change.field.partition(".")[2]


def _value_text(value: object) -> str:
    """Write any value of the record briefly, such as "0.01", "none" or "[wine, digits]"."""
    if value is None or value == []:
        return "none"
    if isinstance(value, Struct):  # too long to write, so say only that the field has been set
        return "set"
    if isinstance(value, list) and is_list_of_objects(value):  # likewise, give only their names
        return f"[{', '.join(items_by_name(value))}]"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value_text, value))}]"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


# A check


def _margin_edit(change: FieldChange) -> Edit:
    """Word a change of a check's verb, region or published figure: "above 80% -> above 95%"."""
    old, new = regions.claimed(change.was), regions.claimed(change.now)
    if old == new:  # the change is in the verb alone, or too small to show
        return Edit("margin", _edit_by_name(change).text)
    return Edit("margin", f"{old} -> {new}")


def _sides_edit(change: FieldChange) -> Edit:
    """Word a change of the code that a check compares, such as another argument or rival."""
    old, new = sentences.measured_code(change.was), sentences.measured_code(change.now)
    return Edit("experiment", f"{old} -> {new}")


def _input_edit(change: FieldChange) -> Edit:
    """Word a change in what an experiment depends on: "the file train.csv has changed"."""
    category, _, name = (change.item or "").partition(":")  # such as "file:train.csv"
    what = _INPUT_NAMES[category].format(name) if category in _INPUT_NAMES else name
    return Edit("data" if category == "file" else "experiment", f"{what} has changed")


def _budget_edit(change: FieldChange) -> Edit:
    """Word a change of `max_seeds`, which for a check with one look is its fixed count of seeds."""
    name = "the budget, max_seeds" if change.now.is_sequential else "seeds"
    return Edit("rule", f"{name} {_value_text(change.old)} -> {_value_text(change.new)}")


def _edition_edit(change: FieldChange) -> Edit:
    """Word a change of edition: a newer release of the plugin judges by revised rules."""
    return Edit("rule", f"the plugin's rules, edition {change.old} -> {change.new}")


def _choice_edit(change: FieldChange) -> Edit:
    """Word a change of the candidate that `best_of` has chosen."""
    name = change.now.label or change.now.code
    return Edit("experiment", f"the choice of {name}, {change.old} -> {change.new}")


def _published_number_edit(change: FieldChange) -> Edit:
    """Word a change of a number that the author typed into a table.

    The history reports "Cell.mean" only for such cells. Any other mean is a result, and no edit.
    """
    cell_name = (change.item or "").partition("#")[2]  # a record key is "claim#table: row, column"
    numbers = f"{_value_text(change.old)} -> {_value_text(change.new)}"
    return Edit("data", f"the published number in {cell_name}, {numbers}")


def _curve_points_edit(change: FieldChange) -> Edit:
    """Word a change of where a line's points lie: "10 points up to 30 -> 20 points up to 60"."""
    old, new = _count_and_last_x(change.old), _count_and_last_x(change.new)
    return Edit("experiment", f"the line {change.now.name}, {old} -> {new}")


def _count_and_last_x(xs: list[X]) -> str:
    return f"{words.plural(len(xs), 'point')} up to {xs[-1]}"


def _recorded_file_edit(change: FieldChange) -> Edit:
    return Edit("data", f"the rows read from {change.item} have changed")


def _recorded_values_edit(_change: FieldChange) -> Edit:
    return Edit("data", "the recorded values have changed")


def _row_count_edit(change: FieldChange) -> Edit:
    """Word a change in the number of recorded runs: "5 -> 8 runs", or "5 and 5 -> 8 and 5 runs"."""
    old, new = (" and ".join(map(str, counts)) for counts in (change.old, change.new))
    return Edit("data", f"{old} -> {new} {change.now.noun}s")


# A claim


def _added_and_removed_checks(changes: list[FieldChange]) -> dict[Edit, FieldChange]:
    """Return one edit for all the checks that were added, and one for all that are gone.

    As in `describe_changes`, each edit maps to the first of the changes that it covers.
    """
    of_checks = [change for change in changes if _adds_or_removes_check(change)]
    # An added check has no old value, and a removed one has no new value.
    added = [change for change in of_checks if change.new is not None]
    removed = [change for change in of_checks if change.old is not None]
    edits = {}
    if added:
        edits[_list_checks([change.new for change in added], "added")] = added[0]
    if removed:
        edits[_list_checks([change.old for change in removed], "no longer made")] = removed[0]
    return edits


def _list_checks(checks: list[Check], what_happened: str) -> Edit:
    """Name the first few checks: "2 checks added: gain, speed"."""
    names = ", ".join(map(check_name, checks[:_MAX_CHECKS_NAMED]))
    if len(checks) > _MAX_CHECKS_NAMED:
        names += ", ..."
    return Edit("check", f"{words.plural(len(checks), 'check')} {what_happened}: {names}")


def _new_claim_edit(_change: FieldChange) -> Edit:
    """Say that a whole claim is new. This edit is of the same kind as an added check."""
    return Edit("check", "the claim was added")


def _statement_edit(change: FieldChange) -> Edit:
    """Word a change of a claim's statement, by quoting the earlier one."""
    return Edit("statement", f'it said "{change.old}"')


def _mark_edit(change: FieldChange) -> Edit:
    """Word a change of a mark that has a text, such as `expect_refuted`."""
    if change.old is None:
        return Edit("other", f"{_short_name(change)} was added")
    if change.new is None:
        return Edit("other", f"{_short_name(change)} was removed")
    return Edit("other", f'{_short_name(change)} said "{change.old}"')


def _citations_edit(change: FieldChange) -> Edit:
    """Word a change of the phrases that a claim cites, by quoting the old ones and the new."""
    old, new = _quoted(items_by_name(change.old)), _quoted(items_by_name(change.new))
    return Edit("paragraph", f"it cited {old}, and now cites {new}")


def _paragraph_edit(change: FieldChange) -> Edit:
    """Say that the source text's paragraph around a cited phrase has been edited."""
    return Edit("paragraph", f'the paragraph with "{change.now.phrase}" has changed')


def _quoted(phrases: Iterable[str]) -> str:
    """List the phrases, each in quotation marks, or say "nothing"."""
    return ", ".join(f'"{phrase}"' for phrase in phrases) or "nothing"


# A run


def _environment_edit(change: FieldChange) -> Edit:
    """Word a change of the machine or of a package: "numpy: 2.1.0 -> 2.2.0"."""
    name = change.item or _ENVIRONMENT_NAMES.get(_short_name(change), _short_name(change))
    old, new = _environment_value(change.old), _environment_value(change.new)
    return Edit("environment", f"{name}: {old} -> {new}")


def _environment_value(value: object) -> str:
    """Write a version, a list of GPUs or the like."""
    if isinstance(value, list):
        return "; ".join(value) or "none"
    return "absent" if value is None else str(value)


def _commit_edit(change: FieldChange) -> Edit:
    return Edit("environment", f"commit: {_commit_name(change.was)} -> {_commit_name(change.now)}")


def _commit_name(environment: Environment) -> str:
    """Name the code that a run used: its commit, and whether there were local changes."""
    commit = (environment.commit or "none")[:_SHORT_COMMIT_LENGTH]
    return f"{commit} with local changes" if environment.dirty else commit


def _uncommitted_edit(_change: FieldChange) -> Edit:
    return Edit("environment", "files that are not committed have changed")


_WORDING_BY_FIELD: dict[str, Callable[[FieldChange], Edit]] = {
    "Cell.mean": _published_number_edit,
    "Check.max_seeds": _budget_edit,
    "Check.printed": _margin_edit,
    "Check.region": _margin_edit,
    "Check.rules": _edition_edit,
    "Check.sides": _sides_edit,
    "Check.values": _recorded_values_edit,
    "Check.verb": _margin_edit,
    "ChoiceEntry.chosen": _choice_edit,
    "Citation.paragraph": _paragraph_edit,
    "ClaimEntry.beyond": _mark_edit,
    "ClaimEntry.cites": _citations_edit,
    "ClaimEntry.expect_refuted": _mark_edit,
    "ClaimEntry.setting": _mark_edit,
    "ClaimEntry.statement": _statement_edit,
    "CountedRows.contents": _recorded_file_edit,
    "CountedRows.counts": _row_count_edit,
    "CurveLine.x": _curve_points_edit,
    "Environment.commit": _commit_edit,
    "Environment.dirty": _commit_edit,
    "Environment.uncommitted": _uncommitted_edit,
    "ExperimentEntry.inputs": _input_edit,
    "Record.claims": _new_claim_edit,
}
