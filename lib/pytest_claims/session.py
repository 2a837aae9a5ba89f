"""A run without pytest, for scripts and notebooks."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

from pytest_claims.checks.claim import Claim
from pytest_claims.errors import ClaimError, explain
from pytest_claims.notebook import current_cell
from pytest_claims.record import Citation, ClaimEntry, Record
from pytest_claims.run.citations import located
from pytest_claims.run.claim_run import ClaimRun
from pytest_claims.run.recorder import RunRecorder
from pytest_claims.settings import SETTING_TYPES, new_settings
from pytest_claims.trials.changes import stretches
from pytest_claims.trials.engine import Engine


class Session:
    """Settings in, claims decided, record out. The keywords are pytest's `claims_*` settings.

    Use it in a `with` block or call `close`: until then its report says that it is incomplete.
    """

    def __init__(self, **settings: Any) -> None:
        if unknown := settings.keys() - SETTING_TYPES.keys():
            raise ClaimError(
                f"Session has no setting {min(unknown)}; it has {', '.join(SETTING_TYPES)}."
            )
        stretches.end_script()
        root = Path.cwd()
        chosen = {
            name: SETTING_TYPES[name].read(name, value, root) for name, value in settings.items()
        }
        self._recorder = RunRecorder(run_settings := new_settings(root, **chosen))
        self._engine = Engine(run_settings, test_patterns=["test_*.py", "*_test.py"])
        self._claims: dict[str, ClaimRun] | None = {}
        self._made: dict[str, tuple[object, list[str]]] = {}  # by key: the cell, and the ids
        try:
            self._recorder.write()
            self._recorder.open()
        except ClaimError:
            self._recorder.close([])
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
        identity: bool = False,
        setting: str | None = None,
        cites: str | Sequence[str] = (),
    ) -> Claim:
        """A new claim. Its verbs return their check whatever the verdict, and raise on misuse."""
        if self._claims is None:
            raise ClaimError("This Session is closed. Start a new one.")
        name = key = key or statement
        # A notebook's cell that is run again replaces the claims that it made before.
        cell = current_cell()
        made_in, earlier = self._made.get(key, (cell, []))
        if made_in != cell:
            for outdated in earlier[1:]:
                del self._claims[outdated]
            earlier = []
        elif name in self._claims:
            numbered = (f"{key} ({number})" for number in count(len(self._claims) + 1))
            name = next(each for each in numbered if each not in self._claims)
        self._made[key] = cell, [*earlier, name]
        entry = ClaimEntry(id=name, key=name, statement=statement, verdict=None, outcome="not run")
        entry.section, entry.expect_refuted, entry.setting = section, expect_refuted, setting
        entry.marks, entry.beyond = ["claim_identity"] * identity + ["headline"] * headline, beyond
        self._claims[name] = run = ClaimRun(entry, self._engine, self._refuse_if_closed)
        stretches.end_script()
        run.begin()
        stretches.continue_script_in_claim()
        phrases = cites if isinstance(cites, list | tuple) else [cites]
        entry.cites = [Citation(p) for p in phrases if isinstance(p, str) and p.strip()]
        try:
            entry.cites = located(phrases, self._recorder.source)
        except ClaimError as error:
            run.note_failed_part(error, "")
            raise
        return run.claim

    @property
    def record(self) -> Record:
        """What `report.json` holds. The claims join it when the session closes."""
        return self._recorder.record()

    def close(self, error: BaseException | None = None) -> None:
        """Judge the claims and write the reports. With an error, the run is incomplete."""
        claims, self._claims = self._claims, None
        if claims is None:
            return
        stretches.end_script()
        for claim_run in claims.values():
            verdict, outcome, reason = claim_run.conclude(may_run_trials=error is None)
            result = claim_run.result(verdict=verdict, outcome=outcome)
            result.claim.message = explain(reason) if reason else None
            result.claim.seconds = sum(check.seconds for check in result.claim.checks)
            self._recorder.add(result)
        self._engine.close()
        self._recorder.close([f"The session was ended by {explain(error)}"] if error else [])
        self._recorder.write()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    def _refuse_if_closed(self, doing: str, seed: int) -> None:
        if self._claims is None:
            raise ClaimError("This claim's Session is closed, so no report would hold the check.")
