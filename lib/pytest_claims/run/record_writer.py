"""Writing a run's record to its history, and drawing its reports.

An earlier run's green report must not be left standing, whatever goes wrong. So the reports are
written even if the history can't be. If a file of the user's is in the way of one report, the other
reports are rewritten to say so.
"""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pytest_claims.errors import ClaimError
from pytest_claims.record import (
    Record,
)
from pytest_claims.record.files import save_night
from pytest_claims.reports import files as report_files
from pytest_claims.settings import Settings
from pytest_claims.texts.source import SourceText


class RecordWriter:
    """Writes one run's record, each time that it has grown, to the folders in the settings."""

    def __init__(self, settings: Settings) -> None:
        self._report_folder = Path(settings.report) if settings.report else None
        self._history_folder = Path(settings.history) if settings.history else None
        self._has_source = bool(settings.source)
        self._has_checked_report_folder = False

    def write(self, record: Record, source: SourceText | None) -> None:
        """Save the record in the history and draw the reports, as far as the run has those.

        Raise ClaimError if a file can't be written, or if a report would replace a user's file.
        """
        try:
            self._check_report_folder_once()
            self._write_history_and_reports(record, source)
        except report_files.UsersFileInTheWay as error:
            message = (
                f"{error} Choose another folder for the reports with --claims-report (report= in "
                "a Session), or give your file another name."
            )
            self._write_problem_into_earlier_reports(message, record, source)
            raise ClaimError(message) from None
        except OSError as error:
            raise ClaimError(
                f"The claims' reports can't be written: {error}. "
                "Choose another folder with --claims-report or --claims-history."
            ) from None

    def _check_report_folder_once(self) -> None:
        """Before the first write, raise UsersFileInTheWay if a report would replace a user's file.

        Writing the reports would raise that too, but only after a night was added to the history.
        """
        if self._report_folder is None or self._has_checked_report_folder:
            return
        paths = report_files.report_paths(self._report_folder, has_source=self._has_source)
        report_files.refuse_users_files(paths)
        self._has_checked_report_folder = True

    def _write_history_and_reports(self, record: Record, source: SourceText | None) -> None:
        """Save the record in the history, and write the reports even if that fails.

        If saving raises an OSError, the reports show a failed run, and the error is raised again.
        """
        # Reading the history takes time, so only the final reports show it.
        has_ended = record.run.exit_code is not None
        history_to_show = self._history_folder if has_ended else None
        try:
            if self._history_folder:
                save_night(record, self._history_folder)
        except OSError:
            history_to_show = None  # it lacks this run
            record.run.exit_code = record.run.exit_code or 1  # an earlier failure keeps its code
            raise
        finally:  # even without a history, an earlier run's reports must be replaced
            if self._report_folder:
                report_files.write_reports(record, self._report_folder, history_to_show, source)

    def _write_problem_into_earlier_reports(
        self, problem: str, record: Record, source: SourceText | None
    ) -> None:
        """Rewrite the reports that an earlier run has left, to say that this run has `problem`.

        Only files that pytest-claims wrote are replaced, so the user's file stays as it is.
        """
        if self._report_folder is None:
            return
        failed_record = _with_problem(record, problem)
        with suppress(OSError, ClaimError):  # the caller is about to raise the problem itself
            report_files.renew_own_reports(failed_record, self._report_folder, source)


def _with_problem(record: Record, problem: str) -> Record:
    """Return a copy of the record whose run has one more problem, and so has not passed."""
    run = record.run
    # Only a success changes. A failure keeps its code, and a run that is still going keeps None.
    exit_code = 1 if run.exit_code == 0 else run.exit_code
    failed_run = replace(run, problems=[*run.problems, problem], exit_code=exit_code)
    return replace(record, run=failed_run)
