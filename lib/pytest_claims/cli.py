"""The `pytest-claims` command, which works on the records of earlier runs and runs no trial.

Each subcommand has two functions: `_add_NAME_command` declares its arguments, and `_run_NAME`
carries it out and returns the exit code.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path
from typing import TypeAlias

from pytest_claims import __version__, atomic
from pytest_claims.errors import ClaimError
from pytest_claims.history.compare import RecordComparison, compare, compare_with_history
from pytest_claims.record import Record
from pytest_claims.record.files import History, RecordError, load, read_history
from pytest_claims.reports import changes, escape, files, fill, ownership, pages, words
from pytest_claims.reports.overview import HistoryOverview
from pytest_claims.texts.source import SourceText

_EXIT_OK = 0
_EXIT_NEEDS_ATTENTION = 1  # `compare` has found a change for the worse, or `fill` a stale number
_EXIT_BAD_INPUT = 2

# What `add_subparsers` returns. argparse has no public name for it.
_Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_RECORD_HELP = "a run's record, such as claims-report/report.json"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code. `argv` defaults to the process's arguments."""
    arguments = _build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A statement may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        exit_code: int = arguments.run(arguments)
    except files.UsersFileInTheWay as error:
        # The output would overwrite a file that the user has written.
        option = _output_option(arguments)
        _print_error(f"{error} Choose another place with {option}, or give your file another name.")
        return _EXIT_BAD_INPUT
    except (RecordError, ClaimError, OSError) as error:
        _print_error(str(error))
        return _EXIT_BAD_INPUT
    return exit_code


def _output_option(arguments: argparse.Namespace) -> str:
    """Name the option that says where the chosen subcommand writes its output."""
    is_compare_command = arguments.run is _run_compare
    return "--markdown" if is_compare_command else "--out"


def _build_parser() -> argparse.ArgumentParser:
    """Make the parser of the whole command line. It puts the subcommand's function in `run`."""
    parser = argparse.ArgumentParser(
        prog="pytest-claims",
        description="Work with the results of claims that have already been run. Each run saves "
        "its results in a record, the file report.json. A history is a folder of such records, "
        "which `pytest --claims-history=DIR` fills. To run claims, use pytest itself.",
        epilog="Run `pytest-claims COMMAND --help` for a command's arguments. Every command exits "
        "with 2 if its input can't be used.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    _add_report_command(commands)
    _add_compare_command(commands)
    _add_history_command(commands)
    _add_fill_command(commands)
    return parser


def _add_report_command(commands: _Subcommands) -> None:
    command = commands.add_parser(
        "report",
        help="draw a run's reports again from its record",
        description="Write report.html, report.md and the files for a paper again, from the record "
        "of a run.",
    )
    command.add_argument("record", type=Path, metavar="RECORD", help=_RECORD_HELP)
    command.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the folder to write to (default: the record's folder)",
    )
    command.add_argument(
        "--history", type=Path, metavar="DIR", help="also show the earlier runs of this history"
    )
    command.add_argument(
        "--source",
        action="append",
        metavar="FILE",
        help="a text that the claims cite, to be shown with their verdicts in source.html; "
        "may be given several times",
    )
    command.set_defaults(run=_run_report)


def _run_report(arguments: argparse.Namespace) -> int:
    """Write report.html, report.md, any source.html and the files for a paper, from one record."""
    record_folder = arguments.record.parent
    out_folder = arguments.out or record_folder
    source = None
    if arguments.source:
        # The text may include files that the run wrote beside its record. Those are passed over.
        source = SourceText(*arguments.source, reports_folder=record_folder)
    record = load(arguments.record)
    reports = files.draw_views(record, arguments.history, source)
    paper_files = files.draw_paper_files(record)
    # After a run of all claims, this also removes the files for a paper that are no longer made.
    files.write_files(reports, out_folder, paper_files, is_full_run=record.is_full)
    source_page = ", source.html" if source else ""
    _print(f"Wrote {out_folder / 'report.html'}{source_page} and report.md")
    return _EXIT_OK


def _add_compare_command(commands: _Subcommands) -> None:
    command = commands.add_parser(
        "compare",
        help="list what has changed between two runs",
        description="List what has changed between two runs. Exit with 1 if a verdict has got "
        "worse, an effect has moved, or the new run did not finish.",
    )
    command.add_argument(
        "old",
        type=Path,
        metavar="OLD",
        help="the earlier run's record; or a history, to take its last full run before NEW",
    )
    command.add_argument("new", type=Path, metavar="NEW", help="the later run's record")
    command.add_argument(
        "--markdown", type=Path, metavar="FILE", help="also write the list to this Markdown file"
    )
    command.set_defaults(run=_run_compare)


def _run_compare(arguments: argparse.Namespace) -> int:
    """Print what has changed since an earlier run, and write it as Markdown if asked.

    The exit code is 1 if a verdict has got worse, a size has moved, or the new run did not finish.
    """
    new = load(arguments.new)
    comparison = _compare_with_earlier(arguments.old, new)
    if comparison is None:  # the history has no earlier night
        summary = _summary_without_earlier_night(new)
        _show_changes(summary, lines_by_heading={}, markdown_path=arguments.markdown)
        needs_attention = not new.run.complete
    else:
        _show_changes(changes.summary(comparison), changes.sections(comparison), arguments.markdown)
        needs_attention = comparison.is_alarm  # true in the three cases above
    return _EXIT_NEEDS_ATTENTION if needs_attention else _EXIT_OK


def _summary_without_earlier_night(new: Record) -> str:
    """Say that there is nothing to compare with, and whether the new run was cut short."""
    summary = "The history has no earlier full night to compare with."
    if not new.run.complete:
        summary += f" The new run did not finish. {' '.join(new.run.problems)}"
    return summary


def _show_changes(
    summary: str, lines_by_heading: dict[str, list[str]], markdown_path: Path | None
) -> None:
    """Print a comparison, and also write it to `markdown_path` if that is given."""
    _print(summary)
    for heading, lines in lines_by_heading.items():
        _print(f"\n{heading}:")
        for line in lines:
            _print(f"  {line}")
    if markdown_path:
        _write_view(markdown_path, _changes_as_markdown(summary, lines_by_heading))


def _compare_with_earlier(old: Path, new: Record) -> RecordComparison | None:
    """Compare `new` with the record or the history at `old`.

    Only the full runs of a history that started before `new` count. Return None if there is none.
    """
    if not old.is_dir():
        return compare(load(old), new)
    nights = _read_history(old).records
    earlier = [night for night in nights if night.is_full and night.run.started < new.run.started]
    return compare_with_history(earlier, new) if earlier else None


def _changes_as_markdown(summary: str, lines_by_heading: dict[str, list[str]]) -> str:
    """Lay a comparison out as a Markdown file: the summary, and then a list under each heading."""
    blocks = ["## Since the last run", escape.markdown(summary)]
    for heading, lines in lines_by_heading.items():
        blocks.append(f"### {heading}")
        blocks.append("\n".join(f"- {escape.markdown(line)}" for line in lines))
    # The seal is a hidden comment at the end, which tells a later run that it may replace the file.
    return ownership.sealed("\n\n".join(blocks) + "\n")


def _add_history_command(commands: _Subcommands) -> None:
    command = commands.add_parser(
        "history",
        help="show how the claims have fared over many runs",
        description="Print a summary of all the runs in a history, and draw them on a page.",
    )
    command.add_argument(
        "folder", type=Path, metavar="DIR", help="the folder that was given to --claims-history"
    )
    command.add_argument(
        "--out", type=Path, metavar="FILE", help="the page to write (default: DIR/history.html)"
    )
    command.set_defaults(run=_run_history)


def _run_history(arguments: argparse.Namespace) -> int:
    """Print the summary of a history, and write its page."""
    history = _read_history(arguments.folder)
    if not history.records:
        raise RecordError(
            f"The folder {arguments.folder} holds no records. To add one, run pytest with "
            f"--claims-history={arguments.folder}."
        )
    overview = HistoryOverview(history)
    _print_overview(overview)
    page = arguments.out or arguments.folder / "history.html"
    _write_view(page, pages.history_page(overview))
    _print(f"\nWrote {page}")
    return _EXIT_OK


def _print_overview(overview: HistoryOverview) -> None:
    """Print a history's summary, any warning of broken runs, and its notes under headings."""
    _print(overview.summary)
    warning_of_broken_runs = overview.breakage
    if warning_of_broken_runs:
        _print(f"\n{warning_of_broken_runs}")
    for heading, notes in overview.notes.items():
        _print(f"\n{heading}:")
        for note in notes:
            _print(f"  {overview.title(note.trend)}\n    {note.text}")


def _add_fill_command(commands: _Subcommands) -> None:
    command = commands.add_parser(
        "fill",
        help="write a run's numbers into a Markdown or LaTeX text",
        description="Write the numbers of a run into the places that are marked for them in "
        "Markdown or LaTeX files. The files are changed in place.",
    )
    command.add_argument("record", type=Path, metavar="RECORD", help=_RECORD_HELP)
    command.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="a Markdown or LaTeX file with markers"
    )
    command.add_argument(
        "--check",
        action="store_true",
        help="change nothing, and exit with 1 if any number is out of date",
    )
    command.set_defaults(run=_run_fill)


def _run_fill(arguments: argparse.Namespace) -> int:
    """Bring the markers of some texts up to date, or only check them, and print each change.

    A marker is stale if its text differs from the record's value. With `--check`, nothing is
    written, and the exit code is 1 if any marker is stale.
    """
    filled_files = fill.filled_files(load(arguments.record), arguments.files)
    if not arguments.check:
        fill.write(filled_files)
    for file in filled_files:
        _print_stale_markers(file, word_for_stale="stale" if arguments.check else "rewritten")
    if arguments.check and any(file.stale for file in filled_files):
        return _EXIT_NEEDS_ATTENTION
    return _EXIT_OK


def _print_stale_markers(file: fill.FilledFile, word_for_stale: str) -> None:
    """Print the old and the new text of each stale marker, and then a count of the markers.

    With "rewritten" as `word_for_stale`, the count reads "paper.md: 5 markers, 2 rewritten."
    """
    for marker in file.stale:
        place = f"{file.path}:{marker.line}: {marker.name}"
        if "\n" in marker.old_value or "\n" in marker.new_value:
            _print(f"{place}:{_indented_diff(marker.old_value, marker.new_value)}")
        else:
            _print(f'{place}: "{marker.old_value}" -> "{marker.new_value}"')
    all_markers = words.plural(file.marker_count, "marker")
    _print(f"{file.path}: {all_markers}, {len(file.stale)} {word_for_stale}.")


def _indented_diff(old_text: str, new_text: str) -> str:
    """Show the removed lines after "-" and the added ones after "+", each on a new line."""
    diff = list(unified_diff(old_text.splitlines(), new_text.splitlines(), lineterm="", n=0))
    # A diff opens with two lines for file names, and has a line "@@ -1 +1 @@" before each change.
    changed_lines = [line for line in diff[2:] if not line.startswith("@")]
    return "".join(f"\n  {line}" for line in changed_lines)


def _read_history(folder: Path) -> History:
    """Read a history, and tell the user of each file in it that can't be read."""
    history = read_history(folder)
    for note in history.unreadable:
        _print(f"Skipped: {note}")
    return history


def _write_view(path: Path, content: str) -> None:
    """Write a page or a Markdown file, but never over a record or a file of the user's."""
    if path.suffix.lower() == ".json":
        raise RecordError(
            f"The name {path} ends in .json, like that of a record, and records are never "
            "overwritten. Choose a name that ends in .html or .md."
        )
    files.refuse_users_files([path])
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, content)


def _print(text: str) -> None:
    """Print text that may come from a record, without any control characters that it holds."""
    try:
        print(words.printable(text), flush=True)
    except BrokenPipeError:
        # The reader has had enough, as `head` does. The command goes on, to give its exit code.
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _print_error(message: str) -> None:
    print(f"pytest-claims: {words.printable(message)}", file=sys.stderr)
