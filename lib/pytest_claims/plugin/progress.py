"""The progress lines, which show that a run is alive while its trials take their time.

One claim may run for hours, and pytest prints nothing until it ends. So a background thread says
how many claims are decided and what each process is doing. On a terminal it redraws a few lines
below pytest's own output. In a log, such as that of CI, it adds a plain line now and then.
"""

import itertools
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pytest_claims.record import ClaimEntry
from pytest_claims.reports import words

# These numbers are judgements, which trade prompt news against clutter.
_REDRAW_SECONDS = 0.5  # between two drawings on a terminal
_LOG_SECONDS = 8  # before the first line in a log, and with -v between any two
_LOG_SLOWDOWN = 3  # without -v, each wait is this many times the one before
_LONGEST_LOG_SECONDS = 540  # some CI services take ten minutes of silence for a hang
_MAX_WORKERS_SHOWN = 6

_STDOUT = 1  # the file descriptor

# Escape sequences of the terminal.
_ERASE_BELOW = "\x1b[J"  # from the cursor to the end of the screen
_SAVE_CURSOR = "\x1b7"
_RESTORE_CURSOR = "\x1b8"
_DOWN_OR_SCROLL = "\x1bD"  # by one line, in the same column
_UP = "\x1b[{lines}A"


def log_waits(is_verbose: bool) -> Iterator[float]:
    """Yield the seconds to wait before each line of a log, for ever."""
    seconds = _LOG_SECONDS
    while True:
        yield seconds
        if not is_verbose:
            seconds = min(seconds * _LOG_SLOWDOWN, _LONGEST_LOG_SECONDS)


class ProgressDisplay:
    """Prints the progress lines from a thread of its own, between `start` and `stop`."""

    def __init__(self, reporter: Any, claims: dict[str, ClaimEntry]) -> None:
        """Prepare the display. `reporter` is pytest's TerminalReporter, or None if that is off.

        `claims` has each claim's entry by its id. The caller replaces entries in that same dict as
        the claims finish, which is how the display learns of them.
        """
        self._reporter = reporter
        self._claims = claims
        self._start_time = time.monotonic()

        # What is shown. Other threads change these dicts and `_claims`, so our thread reads copies.
        self._activity_by_worker: dict[str, str | None] = {}
        self._trial_count_by_worker: dict[str, int] = {}

        # Where it is shown.
        self._output_lock = threading.RLock()  # held by whoever prints: this thread, or pytest
        self._stopped = threading.Event()
        self._output_fd: int | None = None  # open only between `start` and `stop`
        self._redraws = False  # whether the output is a terminal, and not a log
        self._is_drawn = False  # whether the terminal shows progress lines at the moment
        self._column_at_last_log = 0  # where pytest's cursor stood at the last line of the log

    def start(self) -> None:
        """Start the thread, unless there is nowhere to print."""
        if self._reporter is None:
            return
        with suppress(OSError):  # if the output is closed, the run goes on without progress lines
            # While a test runs, pytest points the standard output at its capture. A duplicate
            # still leads to the real output.
            self._output_fd = os.dup(_STDOUT)
            self._redraws = self._can_redraw()
            thread = threading.Thread(
                target=self._show_until_stopped, name="claims-progress", daemon=True
            )
            thread.start()

    def _can_redraw(self) -> bool:
        """Say whether the output is a terminal on which lines can be erased and drawn again."""
        # With `-s`, tests print at any moment, and would run into lines that are redrawn.
        is_captured: bool = self._reporter.config.option.capture != "no"
        return is_captured and os.isatty(_STDOUT) and os.environ.get("TERM") != "dumb"

    def update(self, worker: str, description: str | None, trial_count: int | None = None) -> None:
        """Note what a worker is doing, and how many trials it has computed so far.

        `description` is a text such as "test_it, seed #10", or None for an idle worker. Without a
        `trial_count`, the worker's last count stands.
        """
        self._activity_by_worker[worker] = description
        if trial_count is not None:
            self._trial_count_by_worker[worker] = trial_count

    def stop(self) -> None:
        """Clear the progress lines, and print no more of them."""
        self._stopped.set()
        with self.hidden():  # This erases the lines, and keeps the thread from writing meanwhile.
            if self._output_fd is not None:
                os.close(self._output_fd)
                self._output_fd = None

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Clear the progress lines, and keep them away while the `with` block prints."""
        with self._output_lock:
            if self._is_drawn:
                self._write(_ERASE_BELOW)
                self._is_drawn = False
            yield

    def _show_until_stopped(self) -> None:
        """Show the progress after each wait. This is the body of the thread."""
        if self._redraws:
            waits: Iterator[float] = itertools.repeat(_REDRAW_SECONDS)
        else:
            waits = log_waits(is_verbose=self._reporter.config.get_verbosity() > 0)
        while not self._stopped.wait(next(waits)):
            self._show()

    def _show(self) -> None:
        """Show the progress once, unless all claims are decided and only other tests are left."""
        claims = list(self._claims.values())
        decided_count = sum(claim.outcome != "not run" for claim in claims)
        if decided_count == len(claims):
            return
        summary = self._summary_line(decided_count, len(claims))
        activities = self._describe_busy_workers()
        with self._output_lock:
            if self._redraws:
                self._draw_on_terminal(summary, activities)
            else:
                self._append_to_log(summary, activities)

    def _summary_line(self, decided_count: int, claim_count: int) -> str:
        """Say how many claims are decided, how many trials are done, and how long that took."""
        trial_count = sum(self._trial_count_by_worker.copy().values())
        seconds = round(time.monotonic() - self._start_time)
        return (
            f"claims: {decided_count} of {claim_count} decided, "
            f"{words.plural(trial_count, 'trial')} done, {words.duration(seconds)}"
        )

    def _describe_busy_workers(self) -> list[str]:
        """Say what each of the first few busy workers is doing, and count the rest."""
        by_worker = sorted(self._activity_by_worker.copy().items())
        activities = [activity for _worker, activity in by_worker if activity]
        surplus = len(activities) - _MAX_WORKERS_SHOWN
        if surplus > 0:
            return [*activities[:_MAX_WORKERS_SHOWN], f"and {surplus} more"]
        return activities

    def _draw_on_terminal(self, summary: str, activities: list[str]) -> None:
        """Draw the progress below the cursor, and leave the cursor where pytest has put it."""
        lines = [summary, *(f"  {activity}" for activity in activities)]
        # The cursor's position is saved, the lines are drawn, and the cursor is put back. But at
        # the bottom of the screen, drawing would scroll it and so spoil the saved position. To get
        # the scrolling done beforehand, the cursor first goes down by as many lines and back up.
        make_room = _DOWN_OR_SCROLL * len(lines) + _UP.format(lines=len(lines))
        text = "".join(f"\r\n{_fit_on_one_row(line)}" for line in lines)
        self._write(make_room + _SAVE_CURSOR + _ERASE_BELOW + text + _RESTORE_CURSOR)
        self._is_drawn = True

    def _append_to_log(self, summary: str, activities: list[str]) -> None:
        """Add the progress to a log, on a line of its own."""
        line = summary
        if activities:
            line += f"; running {'; '.join(activities)}"
        # pytest prints a dot for each test, and leaves that row unfinished. Our line must not be
        # joined to it.
        column = self._reporter.config.get_terminal_writer().width_of_current_line
        line_break = "\n" if self._is_row_of_dots_unfinished(column) else ""
        self._column_at_last_log = column
        self._write(f"{line_break}{words.printable(line)}\n")

    def _is_row_of_dots_unfinished(self, column: int) -> bool:
        """Say whether the log ends in a row of pytest's dots, with no line break after them.

        `column` is where pytest believes its cursor to be. pytest does not know of our lines, so
        after three dots and a line of ours it still says 3, although the row has ended.
        """
        has_pytest_ended_row = column == 0
        has_our_line_ended_row = column == self._column_at_last_log
        return not has_pytest_ended_row and not has_our_line_ended_row

    def _write(self, text: str) -> None:
        """Write to the real output. Progress is not worth an error, so a failure is ignored."""
        if self._output_fd is not None:
            with suppress(OSError):
                os.write(self._output_fd, text.encode("ascii", "backslashreplace"))


def _fit_on_one_row(line: str) -> str:
    """Escape and cut a line so that it can't wrap: each character then takes one column."""
    escaped = ascii(line)[1:-1]  # without the quotes that `ascii` adds
    width = shutil.get_terminal_size().columns - 1
    return escaped[:width]
