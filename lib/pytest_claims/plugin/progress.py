"""Signs of life while trials run."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any

from pytest_claims.record import ClaimEntry
from pytest_claims.reports import words

_LOG_SECONDS = 8
# Without -v a log's lines come ever more rarely, though not so rarely that CI takes it for a hang.
_LOG_SLOWDOWN, _LONGEST_SILENCE = 3, 540
_SCREEN_SECONDS = 0.5
_MAX_WORKERS_SHOWN = 6


def log_waits(is_verbose: bool) -> Iterator[float]:
    """The seconds between the lines of a log."""
    wait = _LOG_SECONDS
    while True:
        yield wait
        wait = wait if is_verbose else min(wait * _LOG_SLOWDOWN, _LONGEST_SILENCE)


class Progress:
    """On a terminal, lines redrawn below pytest's own. In a log, a plain line now and then."""

    def __init__(self, reporter: Any, claims: dict[str, ClaimEntry]) -> None:
        self._reporter, self._claims = reporter, claims
        self._doing: dict[str, str | None] = {}
        self._computed: dict[str, int] = {}
        self._started = time.monotonic()
        self._lock, self._stopped = threading.RLock(), threading.Event()
        self._fd: int | None = None
        self._on_screen = self._drawn = False
        self._dots_when_logged = 0

    def start(self) -> None:
        if self._reporter is None:
            return
        with suppress(OSError):
            # While a test runs, pytest points the standard output at its capture.
            self._fd = os.dup(1)
            capturing = self._reporter.config.option.capture != "no"
            self._on_screen = capturing and os.isatty(1) and os.environ.get("TERM") != "dumb"
            threading.Thread(target=self._run, name="claims-progress", daemon=True).start()

    def update(self, worker: str, doing: str | None, computed: int | None = None) -> None:
        self._doing[worker] = doing
        if computed is not None:
            self._computed[worker] = computed

    def stop(self) -> None:
        self._stopped.set()
        with self.out_of_the_way():
            if self._fd is not None:
                os.close(self._fd)
                self._fd = None

    @contextmanager
    def out_of_the_way(self) -> Iterator[None]:
        """Leave the terminal to pytest."""
        with self._lock:
            if self._drawn:
                self._write("\x1b[J")
                self._drawn = False
            yield

    def _run(self) -> None:
        is_verbose = self._reporter.config.get_verbosity() > 0
        waits = repeat(_SCREEN_SECONDS) if self._on_screen else log_waits(is_verbose)
        while not self._stopped.wait(next(waits)):
            decided = sum(claim.outcome != "not run" for claim in list(self._claims.values()))
            if decided == len(self._claims):  # only other tests are left
                continue
            summary = (
                f"claims: {decided} of {len(self._claims)} decided, "
                f"{words.plural(sum(dict(self._computed).values()), 'trial')} done, "
                f"{words.duration(round(time.monotonic() - self._started))}"
            )
            running = [doing for _, doing in sorted(dict(self._doing).items()) if doing]
            if len(running) > _MAX_WORKERS_SHOWN:
                running[_MAX_WORKERS_SHOWN:] = [f"and {len(running) - _MAX_WORKERS_SHOWN} more"]
            with self._lock:
                (self._draw if self._on_screen else self._log)(summary, running)

    def _draw(self, summary: str, running: list[str]) -> None:
        width = shutil.get_terminal_size().columns - 1
        lines = [ascii(line)[1:-1][:width] for line in [summary, *(f"  {r}" for r in running)]]
        # Scroll to make room, save the cursor, draw below it, and go back.
        room = "\x1bD" * len(lines) + f"\x1b[{len(lines)}A"
        self._write(f"{room}\x1b7\x1b[J" + "".join(f"\r\n{line}" for line in lines) + "\x1b8")
        self._drawn = True

    def _log(self, summary: str, running: list[str]) -> None:
        dots = self._reporter.config.get_terminal_writer().width_of_current_line
        fresh_line = "\n" if dots not in (0, self._dots_when_logged) else ""
        self._dots_when_logged = dots
        now = f"; running {'; '.join(running)}" if running else ""
        self._write(f"{fresh_line}{words.printable(summary + now)}\n")

    def _write(self, text: str) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.write(self._fd, text.encode("ascii", "backslashreplace"))
