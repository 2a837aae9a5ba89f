"""The plugin's part in a process that runs claims: an xdist worker, or pytest itself."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pytest

from pytest_claims import items, record
from pytest_claims.claim import Claim
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.judge import Judgement, judge
from pytest_claims.options import Settings
from pytest_claims.sampling import Sampler
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.runners import TeamRunner


@dataclass
class _Attempt:
    claim: Claim
    sampler: Sampler
    judgement: Judgement | None = None
    figures: list[record.Figure] = field(default_factory=list)


_NO_VERDICT = (pytest.skip.Exception, pytest.xfail.Exception)
_attempt_key = pytest.StashKey[_Attempt]()


class Worker:
    def __init__(
        self, config: pytest.Config, settings: Settings, send: Callable[[dict[str, Any]], None]
    ) -> None:
        self._settings, self._send = settings, send
        self._name: str | None = getattr(config, "workerinput", {}).get("workerid")
        self._engine = Engine(settings, config.getini("python_files"), self._name)
        self._told: object = None

    def open_claim(self, item: pytest.Item) -> Claim:
        command = items.command(item)

        def announce(position: int, seed: int) -> str:
            replay = f"{command} --claims-replay={seed}"
            self._send({"replay": [item.nodeid, replay]})  # in case this seed kills the process
            self._tell(f"{item.name}, seed #{position + 1}")
            return replay

        sampler = Sampler(self._engine, self._settings, announce)
        claim = Claim(items.describe(item, self._settings)["key"], sampler)
        item.stash[_attempt_key] = _Attempt(claim, sampler)
        return claim

    def help_others(self, session: pytest.Session) -> None:
        runner = self._engine.runner
        if isinstance(runner, TeamRunner) and not (session.shouldfail or session.shouldstop):
            runner.help_others(self._tell)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        raised = None
        try:
            yield
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as error:
            raised = error
        if ending := self._conclude(item, raised):
            raise ending

    # Outermost, so that it sees the report after the xfail mark has had its say.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        attempt = item.stash.get(_attempt_key, None)
        report = yield
        if attempt is None and not items.is_claim(item):
            return report
        error = call.excinfo.value if call.excinfo else None
        if call.when == "teardown" and attempt:
            del item.stash[_attempt_key]  # items live to the end of the run, and results are large
        if call.when == "call" and attempt and attempt.judgement is None:
            return report  # a subtest's report: the claim is still running
        if call.when != "call" and error is None:
            return report

        verdict: record.Verdict | None = None
        if call.when == "call" and attempt and attempt.judgement:
            verdict = attempt.judgement.verdict
        if verdict is None and error and not isinstance(error, _NO_VERDICT):
            verdict = "error"
        if verdict == "error":
            report.outcome = "failed"  # no mark excuses an error
            vars(report).pop("wasxfail", None)
        message = str(error) if isinstance(error, _NO_VERDICT) else error and explain(error)
        entry = items.describe(item, self._settings) | {"verdict": verdict, "message": message}
        if report.failed:
            self._reword(report, error, entry)
        # One string: anything but plain types on a report would abort a parallel run.
        vars(report)["claim_json"] = json.dumps(self._payload(entry, attempt, call.duration))
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        self._tell()

    def pytest_sessionfinish(self) -> None:
        self._engine.runner.close()

    def _conclude(self, item: pytest.Item, raised: BaseException | None) -> BaseException | None:
        __tracebackhide__ = True
        reason = items.mark_text(item, "expect_refuted")
        attempt = item.stash.get(_attempt_key, None)
        if attempt is None:
            unused = ClaimError("expect_refuted is for tests that take the `claim` fixture.")
            return raised or (None if reason is None else unused)
        function = getattr(item, "function", None)
        allow = self._settings.allow_inconclusive
        judgement = judge(attempt.claim.checks, raised, reason, allow, function)
        if reason == "":
            misuse = ClaimError(
                'expect_refuted needs a reason: @pytest.mark.expect_refuted("why").'
            )
            judgement = Judgement("error", misuse)
        if judgement.verdict not in (None, "error"):
            try:
                for sketch in attempt.claim.sketches:
                    attempt.figures.append(sketch.render(attempt.sampler.paid_values))
            except Exception as error:
                # A picture that fails must not hide a red verdict, nor pass unnoticed.
                if isinstance(judgement.ending, CheckFailed):
                    self._engine.warn(f"A figure of {item.nodeid} is missing: {explain(error)}")
                else:
                    error.add_note("Raised while drawing a figure.")
                    judgement = Judgement("error", error)
        attempt.judgement = judgement
        return judgement.ending

    def _reword(
        self, report: pytest.TestReport, error: BaseException | None, entry: dict[str, Any]
    ) -> None:
        """Our own failures read as sentences. An experiment's exception keeps its traceback."""
        repeat = f"Repeat it with: {entry['command']}"
        if isinstance(error, CheckFailed | ClaimError):
            report.longrepr = f"{entry['message']}\n\nThe claim: {entry['statement']}\n{repeat}"
        elif hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("claim", f"{entry['statement']}\n{repeat}")  # type: ignore[union-attr]

    def _payload(
        self, entry: dict[str, Any], attempt: _Attempt | None, seconds: float
    ) -> dict[str, Any]:
        entry["seconds"] = seconds
        if attempt:
            entry["checks"] = msgspec.to_builtins(attempt.claim.checks)
            entry["figures"] = msgspec.to_builtins(attempt.figures)
        return {
            "claim": entry,
            "usage": attempt.sampler.usage if attempt else [],
            "replayed": attempt.sampler.replayed if attempt else [],
            "warnings": self._engine.warnings,
        }

    def _tell(self, doing: str | None = None) -> None:
        """Report progress, if there has been any."""
        if (news := [self._name or "main", doing, self._engine.computed]) != self._told:
            self._told = news
            self._send({"progress": news})
