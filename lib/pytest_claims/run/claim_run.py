"""One claim, from its first check to its verdict."""

from collections.abc import Callable
from dataclasses import replace as with_fields
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_claims.checks.check_trials import TrialUse
from pytest_claims.checks.claim import Claim
from pytest_claims.checks.decide import Aborted, decide, unanswered
from pytest_claims.checks.quantity import Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.seed_source import Caller, SeedSource
from pytest_claims.checks.table_source import TableSource
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.record import Check, ClaimEntry, Figure, Outcome, Verb, Verdict
from pytest_claims.reports.sentences import failure, sentence
from pytest_claims.reports.shown import ShownCheck
from pytest_claims.run.assertions import is_assertion_on
from pytest_claims.run.location import location_of
from pytest_claims.trials.engine import Engine


class Judgement(NamedTuple):
    """A claim's verdict, and the outcome that pytest is to report."""

    verdict: Verdict | None
    outcome: Outcome
    reason: BaseException | None = None  # why it did not pass


class ClaimResult(Struct):
    """All that the recorder needs to know of a claim."""

    claim: ClaimEntry
    uses: list[TrialUse] = []
    repeated: int = 0
    replayed: list[str] = []
    warnings: list[str] = []


class ClaimRun:
    """Answers the checks that one claim makes, and then judges the claim."""

    def __init__(
        self, entry: ClaimEntry, engine: Engine, caller: Caller, raises: bool = False
    ) -> None:
        """With `raises`, a verb raises CheckFailed where its check fails the claim."""
        self._entry, self._engine, self._raises = entry, engine, raises
        self._source = SeedSource(engine, caller)
        self._checks: list[Check] = []
        self._returned: list[Check] = []  # the objects that the claim's code has been given
        self._figures: list[Figure] = []
        self._replayed: list[str] = []
        self._part_failed: str | None = None
        self._latest_error: BaseException | None = None
        self.claim = Claim(self._answer, engine.settings)

    def conclude(self, raised: BaseException | None = None, skipped: bool = False) -> Judgement:
        """`raised` is what ended the claim's code, and `skipped` whether that was a skip."""
        __tracebackhide__ = True
        self._engine.patches.stop()
        if skipped and raised is self._latest_error:  # the experiment itself skipped
            self._checks[-1] = replace(self._checks[-1], verdict=None, error=None, replay=None)
        judgement = self._judge(raised, skipped)
        if judgement.verdict not in (None, "error"):
            try:
                for request in self.claim.figure_requests:
                    self._figures.append(request.render(self._values_read))
            except Exception as error:
                # A picture that fails must not hide a red verdict, nor pass unnoticed.
                if judgement.outcome != "failed":
                    error.add_note("Raised while drawing a figure.")
                    return Judgement("error", "failed", error)
                self._engine.warn(f"A figure of {self._entry.id} is missing: {explain(error)}")
        return judgement

    def note_failed_part(self, error: BaseException) -> None:
        """A subtest failed, and the claim's code goes on."""
        if not isinstance(error, CheckFailed):
            self._part_failed = self._part_failed or explain(error)

    def result(self, **ending: object) -> ClaimResult:
        """`ending` has the entry's verdict, outcome, message and seconds."""
        entry = replace(self._entry, checks=self._checks, figures=self._figures, **ending)
        trials = self._source.uses, self._source.repeated
        return ClaimResult(entry, *trials, self._replayed, self._engine.warnings)

    def _answer(self, verb: Verb, label: object, pose: Callable[[Question], Question]) -> Check:
        __tracebackhide__ = True
        self._source.state = self._engine.patches.stop()
        check = self._decide(verb, label, pose)
        self._returned.append(check)
        self._engine.patches.resume()
        return check

    def _decide(self, verb: Verb, label: object, pose: Callable[[Question], Question]) -> Check:
        """Keeps the check's true verdict, whatever the caller does with an exception."""
        __tracebackhide__ = True
        label, position = None if label is None else str(label), len(self._checks) + 1
        key = f"{self._entry.key}#{label or position}"
        if any(earlier.key == key for earlier in self._checks):
            key += f"#{position}"
        marked = self._entry.expect_refuted is not None
        settings, error = self._engine.settings, None
        question = Question(key, label, verb, expects_refutation=marked)
        try:
            question = pose(question)
            if settings.replay is not None:
                check = unanswered(question)
                self._replay(question, settings.replay)
            elif question.is_recorded:
                check = TableSource(settings.root, self._source).decide(question)
            else:
                check = decide(question, self._source)
        except Aborted as aborted:
            check, error = aborted.check, aborted.error
        except BaseException as misuse:
            check, error = Aborted(unanswered(question), misuse).check, misuse
        self._checks.append(check)
        if error:
            self._latest_error = error
            self._entry.location = location_of(error, settings.root) or self._entry.location
            raise error
        # A verdict that does not fail the claim must not raise: that would hide later checks.
        allowed = marked if check.verdict == "refuted" else settings.allow_inconclusive
        if self._raises and check.verdict in ("refuted", "inconclusive") and not allowed:
            raise CheckFailed(failure(check))
        return ShownCheck(**asdict(check))

    def _replay(self, question: Question, seed: int) -> None:
        __tracebackhide__ = True
        if question.experiments:
            sides = [side for side in question.sides if not side.columns]
            self._replayed.extend(self._source.replay(with_fields(question, sides=sides), seed))

    def _values_read(self, quantity: Quantity) -> list[Any]:
        if quantity.columns:
            return TableSource(self._engine.settings.root, self._source).values_read(quantity)
        return self._source.values_read(quantity)

    def _judge(self, raised: BaseException | None, skipped: bool) -> Judgement:
        checks, expect_refuted = self._checks, self._entry.expect_refuted
        if expect_refuted == "":
            return _misuse('expect_refuted needs a reason: @pytest.mark.expect_refuted("why").')
        first = {check.verdict: check for check in reversed(checks)}
        is_finding = expect_refuted and first.keys() == {"refuted"} and not self._part_failed
        if is_finding and (skipped or is_assertion_on(self._returned, raised)):
            raised = None  # the code after a check may take its support for granted
        if raised and not skipped and not isinstance(raised, CheckFailed):
            return Judgement("error", "failed", raised)
        if self._part_failed:
            return _misuse(f"A subtest of this claim failed: {self._part_failed}")
        if "error" in first:
            return _misuse(
                f"A check ended in an error that the test caught:\n{first['error'].error}"
            )
        if skipped and not first.keys() & {"refuted", "inconclusive"}:
            return Judgement(None, "skipped", raised)
        if not checks:
            return _misuse(
                "This claim makes no check. Call claim.greater, claim.less, claim.equal, "
                "claim.usually or claim.reproduces."
            )
        if None in first:
            return Judgement(None, "skipped", ClaimError("replayed one seed: no verdict"))

        if expect_refuted is not None:
            if len(checks) > 1:
                return _misuse(
                    f"A claim marked expect_refuted makes exactly one check, but this one made "
                    f"{len(checks)}. Give each check a test of its own."
                )
            if "refuted" in first:
                return Judgement("refuted", "xfailed", CheckFailed(expect_refuted))
            if "supported" in first:
                message = (
                    f"The expect_refuted mark is out of date. Supported: {sentence(checks[0])}"
                )
                return Judgement("supported", "failed", CheckFailed(message))
        if red := first.get("refuted") or first.get("inconclusive"):
            allowed = red.verdict == "inconclusive" and self._engine.settings.allow_inconclusive
            return Judgement(
                red.verdict, "xfailed" if allowed else "failed", CheckFailed(failure(red))
            )
        return Judgement("error", "failed", raised) if raised else Judgement("supported", "passed")


def _misuse(message: str) -> Judgement:
    return Judgement("error", "failed", ClaimError(message))
