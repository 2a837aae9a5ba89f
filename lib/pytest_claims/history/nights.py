"""A history: a folder with one record for each run."""

import re
from dataclasses import dataclass
from pathlib import Path

from pytest_claims import atomic
from pytest_claims.record import Record, RecordError, dumps, load


@dataclass(frozen=True)
class History:
    records: list[Record]  # oldest first
    unreadable: list[str]


def is_full(record: Record) -> bool:
    return record.run.complete and not record.run.partial


def save_night(record: Record, folder: Path) -> None:
    """The run's random id is in the name, so a run can only ever replace its own file."""
    folder.mkdir(parents=True, exist_ok=True)
    when = re.sub(r"[-:]", "", record.run.started[:19])
    atomic.write(folder / f"{when}Z-{record.run.id}.json", dumps(record))


def read_history(folder: Path) -> History:
    records: dict[str, Record] = {}
    unreadable = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".json":
            try:
                record = load(path)
            except RecordError as error:
                unreadable.append(str(error).replace(str(path), path.name))
                continue
            for claim in record.claims:
                claim.figures = []  # most of a record's size, and no part of a trend
            records[record.run.id or path.name] = record  # a copy is not a second night
    return History(sorted(records.values(), key=lambda record: record.run.started), unreadable)
