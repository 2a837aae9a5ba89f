"""The record of a run: the file `report.json`, and the objects that it holds.

Every decided check ends up here, and every report and comparison is drawn from here. A record is a
tree, in which each class is one JSON object:

    Record
      RunEntry        the seed block, the time, the machine, and the counts of trials
      ClaimEntry      for each claim: its statement, verdict and outcome
        Check         for each check: its verdict, estimate and values
        ChoiceEntry   for each `best_of`: what it chose, and what each candidate scored
        TableEntry    for each table, with its Cells and any Ranking
        CurveEntry    for each curve, with a CurveLine for each of its lines

Start with `schema.py`, and read down the tree.

- `schema.py` has `Record` and `RunEntry`, and the rules for changing the format.
- `claims.py` has `ClaimEntry`, `tables.py` the tables, and `curves.py` the curves.
- `checks.py` has `Check`.
- `choices.py` has `ChoiceEntry`.
- `stored_numbers.py` says how infinity and NaN are stored.
- `files.py` reads and writes records, singly and in a history.
- `upgrade.py` fills in what a record of an older release lacks, and `absent.py` notes the rest.
"""

from pytest_claims.record.checks import (
    Basis,
    Check,
    ConditionEntry,
    CountedRows,
    ExperimentEntry,
    RowSource,
    TaskSize,
    UnverifiedCause,
    Verb,
    Verdict,
)
from pytest_claims.record.choices import CandidateEntry, ChoiceEntry
from pytest_claims.record.claims import (
    Citation,
    ClaimEntry,
    Figure,
    Outcome,
)
from pytest_claims.record.curves import CurveEntry, CurveLine, CurvePoint, X
from pytest_claims.record.schema import (
    FORMAT,
    RULES,
    Environment,
    OmittedClaim,
    Record,
    RunEntry,
    Selection,
    TrialCounts,
)
from pytest_claims.record.stored_numbers import (
    StoredInterval,
    StoredNumber,
    as_interval,
    as_stored_interval,
    as_stored_number,
)
from pytest_claims.record.tables import BestDirection, Cell, CellKind, Overall, Ranking, TableEntry

__all__ = [
    "FORMAT",
    "RULES",
    "Basis",
    "BestDirection",
    "CandidateEntry",
    "Cell",
    "CellKind",
    "Check",
    "ChoiceEntry",
    "Citation",
    "ClaimEntry",
    "ConditionEntry",
    "CountedRows",
    "CurveEntry",
    "CurveLine",
    "CurvePoint",
    "Environment",
    "ExperimentEntry",
    "Figure",
    "OmittedClaim",
    "Outcome",
    "Overall",
    "Ranking",
    "Record",
    "RowSource",
    "RunEntry",
    "Selection",
    "StoredInterval",
    "StoredNumber",
    "TableEntry",
    "TaskSize",
    "TrialCounts",
    "UnverifiedCause",
    "Verb",
    "Verdict",
    "X",
    "as_interval",
    "as_stored_interval",
    "as_stored_number",
]
