"""Writing the report files, and never over a file of the user's."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from pytest_claims import atomic
from pytest_claims.errors import ClaimError
from pytest_claims.record import Record
from pytest_claims.record.files import dumps, read_history
from pytest_claims.reports import markdown, ownership, pages
from pytest_claims.texts.source import SourceText

LOCK_SECONDS = 10
LOCK_NAME = ".pytest-claims.lock"


class InTheWay(ClaimError):
    """A file of the user's is where a report would be written."""

    def __init__(self, paths: list[Path]) -> None:
        listed = " and ".join(map(str, paths))
        subject = "that file" if len(paths) == 1 else "those files"
        super().__init__(
            f"A report would replace {listed}, which pytest-claims did not write, or which has "
            f"been edited since. It has left {subject} untouched."
        )


def refuse_users_files(paths: Iterable[Path]) -> None:
    """Raises InTheWay if any of these paths holds something that pytest-claims did not write."""
    in_the_way = [path for path in paths if ownership.is_users(path)]
    if in_the_way:
        raise InTheWay(in_the_way)


def report_paths(folder: Path, has_source: bool) -> list[Path]:
    names = ["report.json", "report.md", "report.html"]
    if has_source:
        names.append("source.html")
    return [folder / name for name in names]


def views(
    record: Record, history: Path | None = None, source: SourceText | None = None
) -> dict[str, str]:
    past = read_history(history) if history else None
    page = pages.report_page(record, past, has_source=source is not None)
    found = {"report.md": ownership.sealed(markdown.render(record)), "report.html": page}
    return found | ({"source.html": pages.source_page(record, source)} if source else {})


def write_files(contents: dict[str, str], folder: Path) -> None:
    """Writes the files by name. Raises InTheWay, and writes none, if one of them is the user's."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # The lock keeps two runs from leaving a set of files that is partly from each. Where it
        # can't be had, each file is still whole.
        with suppress(OSError):
            held.enter_context(FileLock(folder / LOCK_NAME, timeout=LOCK_SECONDS))
        refuse_users_files(folder / name for name in contents)
        try:
            for name, content in contents.items():
                atomic.write(folder / name, content)
        except PermissionError:  # on Windows, the file is open: the other reports are still good
            raise
        except OSError:
            for name in contents:  # on a full disk, no report is better than an earlier run's
                with suppress(OSError):
                    (folder / name).unlink()
            raise


def write_reports(
    record: Record, folder: Path, history: Path | None = None, source: SourceText | None = None
) -> None:
    _remove_stale_source_page(folder, source)
    write_files(_contents(record, history, source), folder)


def renew_own_reports(record: Record, folder: Path, source: SourceText | None) -> None:
    """Replaces only the reports that are there already, so that none of an earlier run stands."""
    _remove_stale_source_page(folder, source)
    own = {
        name: content
        for name, content in _contents(record, None, source).items()
        if (folder / name).is_file() and not ownership.is_users(folder / name)
    }
    if own:
        write_files(own, folder)


def _contents(record: Record, history: Path | None, source: SourceText | None) -> dict[str, str]:
    return {"report.json": dumps(record), **views(record, history, source)}


def _remove_stale_source_page(folder: Path, source: SourceText | None) -> None:
    """An earlier run's verdicts must not pass for those of a run that has no source."""
    page = folder / "source.html"
    with suppress(OSError):
        if source is None and ownership.is_our_page(page):
            page.unlink()
