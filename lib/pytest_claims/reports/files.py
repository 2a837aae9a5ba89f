"""Writing a run's report files into their folder, and never over a file of the user's.

Two things must not happen. A user's own report.md must not be lost, which `ownership.py` sees to,
as `paper_list.py` does for a paper's files. And a report or a figure of an earlier run must not be
left to pass for this run's, since it may well be green.

A run of only some claims is the exception. It leaves the other claims' files for a paper in place,
or else the paper would stop compiling whenever its author reran one claim.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pytest_claims import atomic
from pytest_claims.errors import ClaimError
from pytest_claims.record import Record
from pytest_claims.record.files import dumps, read_history
from pytest_claims.reports import markdown, ownership, pages, paper_files, paper_list
from pytest_claims.texts.source import SourceText

# How long to wait for another run that is writing into the same folder. This is a judgement: far
# longer than writing takes, and short enough that a run which hangs does not hold this one up.
LOCK_SECONDS = 10
LOCK_NAME = ".pytest-claims.lock"


class UsersFileInTheWay(ClaimError):
    """The error that a report can't be written, since a file of the user's has its path.

    Whoever catches this adds advice on how to choose another place, which depends on the command.
    """

    def __init__(self, paths: list[Path]) -> None:
        listed = " and ".join(map(str, paths))
        subject = "that file" if len(paths) == 1 else "those files"
        super().__init__(
            f"A report would replace {listed}, which pytest-claims did not write, or which has "
            f"been edited since. It has left {subject} untouched."
        )


def refuse_users_files(paths: Iterable[Path]) -> None:
    """Raise UsersFileInTheWay if one of these paths holds what pytest-claims did not write."""
    in_the_way = [path for path in paths if ownership.belongs_to_user(path)]
    if in_the_way:
        raise UsersFileInTheWay(in_the_way)


def report_paths(folder: Path, has_source: bool) -> list[Path]:
    """Return the path of each report that a run will write into this folder."""
    names = ["report.json", "report.md", "report.html"]
    if has_source:
        names.append("source.html")
    return [folder / name for name in names]


def draw_views(
    record: Record, history_folder: Path | None = None, source: SourceText | None = None
) -> dict[str, str]:
    """Return the content of report.md, report.html and any source.html, each by its file name.

    With a `history_folder`, its records are read, and report.html gets a part on that history.
    source.html is drawn only if there is a `source`.
    """
    history = read_history(history_folder) if history_folder else None
    views = {
        # The seal is a comment with a checksum, by which a later run knows the file as ours.
        "report.md": ownership.sealed(markdown.render(record)),
        "report.html": pages.report_page(record, history, has_source=source is not None),
    }
    if source is not None:
        views["source.html"] = pages.source_page(record, source)
    return views


def draw_paper_files(record: Record) -> dict[str, bytes]:
    """Return the content of each of the record's files for a paper, by its name."""
    content_by_name = {}
    for file in paper_files.paper_files(record):
        content = file.render()
        if isinstance(content, str):
            content = content.encode(errors="backslashreplace")
        content_by_name[file.name] = content
    return content_by_name


def write_reports(
    record: Record,
    folder: Path,
    history_folder: Path | None = None,
    source: SourceText | None = None,
) -> None:
    """Write report.json, all of its views and its files for a paper into the folder.

    A run without a source text also removes the source.html of an earlier run.
    """
    if source is None:
        _remove_earlier_source_page(folder)
    reports = _record_and_views(record, history_folder, source)
    write_files(reports, folder, draw_paper_files(record), is_full_run=record.is_full)


def renew_own_reports(record: Record, folder: Path, source: SourceText | None) -> None:
    """Bring our earlier reports in the folder up to date, without adding any new report.

    This is for a run that has found a user's file in the way. It can't write its whole set of
    files, but must not leave those of an earlier run to pass for its own.

    The renewed report.html shows no history. No files for a paper are written, and a run of all
    claims removes the earlier ones.
    """
    if source is None:
        _remove_earlier_source_page(folder)
    reports = _record_and_views(record, history_folder=None, source=source)
    renewed = {name: text for name, text in reports.items() if _is_our_report(folder / name)}
    if renewed:
        write_files(renewed, folder, is_full_run=record.is_full)
    elif record.is_full:  # `write_files` would have removed these too
        paper_list.remove_all_files(folder)


def _is_our_report(path: Path) -> bool:
    """Tell whether a file lies at this path that pytest-claims may replace."""
    return path.is_file() and not ownership.belongs_to_user(path)


def write_files(
    reports: dict[str, str],
    folder: Path,
    for_paper: dict[str, bytes] | None = None,
    *,
    is_full_run: bool = False,
) -> None:
    """Write these files into the folder, or none if one is the user's (UsersFileInTheWay).

    `reports` and `for_paper` have the content of each file by its name. After a full run, which
    is one of all claims, any other files for a paper that earlier runs wrote are removed.

    If a write fails, as on a full disk, all these files are deleted before the error is raised, so
    that no earlier run's report is left standing.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for_paper = for_paper or {}
    paths_of_reports = [folder / name for name in reports]
    with _locked_if_possible(folder):
        refuse_users_files(paths_of_reports)
        _refuse_users_paper_files(for_paper, folder)
        try:
            for name, content in reports.items():
                atomic.write(folder / name, content)
            if is_full_run:  # this also clears away the files of labels that are gone
                paper_list.remove_all_files(folder)
            paper_list.write_files(for_paper, folder)
        except PermissionError:
            raise  # delete nothing: on Windows, this only means that another program has one open
        except OSError:
            _delete_if_possible(paths_of_reports)
            with suppress(OSError):
                paper_list.remove_files(for_paper.keys(), folder)
            raise


def _refuse_users_paper_files(for_paper: dict[str, bytes], folder: Path) -> None:
    """Raise UsersFileInTheWay if these files for a paper would replace a file of the user's."""
    in_the_way = paper_list.users_files_in_the_way(for_paper, folder)
    if in_the_way:
        raise UsersFileInTheWay(in_the_way)


def _delete_if_possible(paths: list[Path]) -> None:
    """Delete these files, passing over any that is missing or can't be deleted."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _locked_if_possible(folder: Path) -> Iterator[None]:
    """Hold the folder's lock during the `with` block, or go on without it if it can't be had.

    The lock keeps two runs from leaving a set of files that is partly from each. Without it, each
    file is still whole.
    """
    with ExitStack() as locks:
        with suppress(OSError):  # a file system without locks, or filelock's Timeout
            locks.enter_context(FileLock(folder / LOCK_NAME, timeout=LOCK_SECONDS))
        yield


def _record_and_views(
    record: Record, history_folder: Path | None, source: SourceText | None
) -> dict[str, str]:
    """Return the content of report.json and of each view, by its file name."""
    return {"report.json": dumps(record), **draw_views(record, history_folder, source)}


def _remove_earlier_source_page(folder: Path) -> None:
    """Remove the source.html of an earlier run, which a run without a source text won't replace."""
    page = folder / "source.html"
    with suppress(OSError):
        if ownership.is_our_page(page):
            page.unlink()
