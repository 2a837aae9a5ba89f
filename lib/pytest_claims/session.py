"""A run without pytest, for scripts and notebooks."""

from pathlib import Path
from typing import Any, Self

from pytest_claims.checks.claim import Claim
from pytest_claims.errors import ClaimError, explain
from pytest_claims.record import ClaimEntry, Record
from pytest_claims.run.attempt import Attempt
from pytest_claims.run.logbook import Logbook
from pytest_claims.settings import KINDS, new_settings
from pytest_claims.trials.engine import Engine


class Session:
    """Settings in, claims decided, record out. The keywords are pytest's `claims_*` settings.

    Use it in a `with` block or call `close`: until then its report says that it is incomplete.
    """

    def __init__(self, **settings: Any) -> None:
        if unknown := settings.keys() - KINDS.keys():
            raise ClaimError(f"Session has no setting {min(unknown)}; it has {', '.join(KINDS)}.")
        root = Path.cwd()
        chosen = {name: KINDS[name].read(name, value, root) for name, value in settings.items()}
        self._logbook = Logbook(run_settings := new_settings(root, **chosen))
        self._engine = Engine(run_settings, test_patterns=["test_*.py", "*_test.py"])
        self._attempts: dict[str, Attempt] | None = {}
        try:
            self._logbook.write()
            self._logbook.open()
        except ClaimError:
            self._logbook.close([])
            raise

    def claim(
        self,
        statement: str,
        *,
        key: str = "",
        section: str = "",
        expect_refuted: str | None = None,
        headline: bool = False,
        beyond: str | None = None,
    ) -> Claim:
        """A new claim. Its verbs return their check whatever the verdict, and raise on misuse."""
        if self._attempts is None:
            raise ClaimError("This Session is closed. Start a new one.")
        name = key = key or statement
        if name in self._attempts:
            name = f"{key} ({len(self._attempts) + 1})"
        entry = ClaimEntry(id=name, key=name, statement=statement, verdict=None, outcome="not run")
        entry.section, entry.expect_refuted = section, expect_refuted
        entry.marks, entry.beyond = ["headline"] * headline, beyond
        self._attempts[name] = Attempt(entry, self._engine, self._refuse_if_closed)
        return self._attempts[name].claim

    @property
    def record(self) -> Record:
        """What `report.json` holds. The claims join it when the session closes."""
        return self._logbook.record()

    def close(self, error: BaseException | None = None) -> None:
        """Judge the claims and write the reports. With an error, the run is incomplete."""
        attempts, self._attempts = self._attempts, None
        if attempts is None:
            return
        for attempt in attempts.values():
            verdict, outcome, reason = attempt.conclude()
            account = attempt.account(verdict=verdict, outcome=outcome)
            account.claim.message = explain(reason) if reason else None
            account.claim.seconds = sum(check.seconds for check in account.claim.checks)
            self._logbook.add(account)
        self._engine.close()
        self._logbook.close([f"The session was ended by {explain(error)}"] if error else [])
        self._logbook.write()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    def _refuse_if_closed(self, doing: str, seed: int) -> None:
        if self._attempts is None:
            raise ClaimError("This claim's Session is closed, so no report would hold the check.")
