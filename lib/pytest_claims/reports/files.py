"""Writing the report files."""

from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from pytest_claims import atomic
from pytest_claims.record import Record
from pytest_claims.record.files import dumps, read_history
from pytest_claims.reports import markdown, pages
from pytest_claims.texts.source import SourceText

LOCK_SECONDS = 10
_OUR_PAGE = b'<meta name="generator" content="pytest-claims">'


def views(
    record: Record, history: Path | None = None, source: SourceText | None = None
) -> dict[str, str]:
    past = read_history(history) if history else None
    page = pages.report_page(record, past, has_source=source is not None)
    found = {"report.md": markdown.render(record), "report.html": page}
    return found | ({"source.html": pages.source_page(record, source)} if source else {})


def write_files(contents: dict[str, str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # The lock keeps two runs from leaving a set of files that is partly from each. Where it
        # can't be had, each file is still whole.
        with suppress(OSError):
            held.enter_context(FileLock(folder / ".lock", timeout=LOCK_SECONDS))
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
    if source is None:  # an earlier run's verdicts must not pass for this one's
        with suppress(OSError):
            if _OUR_PAGE in (stale := folder / "source.html").read_bytes()[:500]:
                stale.unlink()
    write_files({"report.json": dumps(record), **views(record, history, source)}, folder)
