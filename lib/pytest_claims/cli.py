"""The `pytest-claims` command. It reads records and never runs a trial."""

import argparse
import io
import sys
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path

from pytest_claims import __version__, atomic
from pytest_claims.errors import ClaimError
from pytest_claims.history.compare import Comparison, compare
from pytest_claims.history.trends import compare_with_history
from pytest_claims.record import Record
from pytest_claims.record.files import History, RecordError, load, read_history
from pytest_claims.reports import changes, escape, files, fill, ownership, pages, words
from pytest_claims.reports.overview import Overview
from pytest_claims.texts.source import SourceText

BAD_INPUT = 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pytest-claims", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    report = commands.add_parser("report", help="redraw report.html and report.md from a record")
    report.add_argument("record", type=Path, metavar="RECORD")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: the record's folder")
    report.add_argument("--history", type=Path, metavar="DIR", help="show this history in the page")
    report.add_argument(
        "--source", action="append", metavar="FILE", help="also draw source.html; may be repeated"
    )
    report.set_defaults(run=_report)

    comparison = commands.add_parser(
        "compare", help="list what changed; exit 1 if a verdict got worse or an effect moved"
    )
    comparison.add_argument(
        "old",
        type=Path,
        metavar="OLD",
        help="a record, or a history for its last full night before NEW",
    )
    comparison.add_argument("new", type=Path, metavar="NEW")
    comparison.add_argument(
        "--markdown", type=Path, metavar="FILE", help="also write it as Markdown"
    )
    comparison.set_defaults(run=_compare)

    history = commands.add_parser("history", help="summarise a history, and draw its page")
    history.add_argument("folder", type=Path, metavar="DIR")
    history.add_argument("--out", type=Path, metavar="FILE", help="default: DIR/history.html")
    history.set_defaults(run=_history)

    filling = commands.add_parser("fill", help="write a record's numbers into Markdown or LaTeX")
    filling.add_argument("record", type=Path, metavar="RECORD")
    filling.add_argument("files", type=Path, nargs="+", metavar="FILE")
    filling.add_argument(
        "--check", action="store_true", help="write nothing; exit 1 if any is stale"
    )
    filling.set_defaults(run=_fill)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.run(arguments))
    except files.InTheWay as error:
        option = "--markdown" if arguments.run is _compare else "--out"
        advice = f"Choose another place with {option}, or give your file another name."
        print(f"pytest-claims: {words.printable(str(error))} {advice}", file=sys.stderr)
        return BAD_INPUT
    except (RecordError, ClaimError, OSError) as error:
        print(f"pytest-claims: {words.printable(str(error))}", file=sys.stderr)
        return BAD_INPUT


def _say(text: str) -> None:
    print(words.printable(text))


def _read(folder: Path) -> History:
    history = read_history(folder)
    for note in history.unreadable:
        _say(f"Skipped: {note}")
    return history


def _write(path: Path, content: str) -> None:
    if path.suffix.lower() == ".json":
        raise RecordError(f"{path} is the name of a record, and those are never overwritten")
    files.refuse_users_files([path])
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, content)


def _report(arguments: argparse.Namespace) -> int:
    folder = arguments.out or arguments.record.parent
    source = SourceText(*arguments.source) if arguments.source else None
    files.write_files(files.views(load(arguments.record), arguments.history, source), folder)
    _say(f"Wrote {folder / 'report.html'}{', source.html' * bool(source)} and report.md")
    return 0


def _fill(arguments: argparse.Namespace) -> int:
    filled = fill.fill(load(arguments.record), arguments.files)
    if not arguments.check:
        fill.write(filled)
    for file in filled:
        for line, name, was, now in file.stale:
            if "\n" in was + now:
                lines = unified_diff(was.splitlines(), now.splitlines(), lineterm="", n=0)
                change = "".join(f"\n  {each}" for each in list(lines)[2:] if each[0] != "@")
            else:
                change = f' "{was}" -> "{now}"'
            _say(f"{file.path}:{line}: {name}:{change}")
        state = "stale" if arguments.check else "rewritten"
        _say(f"{file.path}: {words.plural(file.markers, 'marker')}, {len(file.stale)} {state}.")
    return int(arguments.check and any(file.stale for file in filled))


def _comparison(old: Path, new: Record) -> Comparison | None:
    if not old.is_dir():
        return compare(load(old), new)
    earlier = [r for r in _read(old).records if r.is_full and r.run.started < new.run.started]
    return compare_with_history(earlier, new) if earlier else None


def _compare(arguments: argparse.Namespace) -> int:
    found = _comparison(arguments.old, new := load(arguments.new))
    nothing = "The history has no earlier full night to compare with."
    summary = changes.summary(found) if found else nothing
    if not (found or new.run.complete):
        summary += f" The new run did not finish. {' '.join(new.run.problems)}"
    _say(summary)
    document = ["## Since the last run", escape.markdown(summary)]
    for heading, lines in (changes.sections(found) if found else {}).items():
        _say(f"\n{heading}:" + "".join(f"\n  {line}" for line in lines))
        document += [f"### {heading}", "\n".join(f"- {escape.markdown(line)}" for line in lines)]
    if arguments.markdown:
        _write(arguments.markdown, ownership.sealed("\n\n".join(document) + "\n"))
    return int(found.is_alarm if found else not new.run.complete)


def _history(arguments: argparse.Namespace) -> int:
    history = _read(arguments.folder)
    if not history.records:
        raise RecordError(f"{arguments.folder} holds no records")
    overview = Overview(history)
    _say(overview.summary)
    if overview.breakage:
        _say(f"\n{overview.breakage}")
    for heading, notes in overview.notes.items():
        _say(f"\n{heading}:" + "".join(f"\n  {overview.title(t)}\n    {note}" for t, note in notes))
    page = arguments.out or arguments.folder / "history.html"
    _write(page, pages.history_page(overview))
    _say(f"\nWrote {page}")
    return 0
