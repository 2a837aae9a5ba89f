"""One claim, from its first check to its verdict."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_claims.checks.claim import Claim
from pytest_claims.checks.decide import Aborted, decide, unanswered
from pytest_claims.checks.question import Question
from pytest_claims.checks.seed_source import Announce, SeedSource, TrialUse
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.record import Check, ClaimEntry, Figure, Outcome, Verb, Verdict
from pytest_claims.reports.shown import ShownCheck
from pytest_claims.reports.words import failure, sentence
from pytest_claims.trials.engine import Engine

ONE_CHECK_ONLY = (
    "A claim marked expect_refuted makes exactly one check, since the first to be refuted ends "
    "the test. Give each check a test of its own."
)


class Judgement(NamedTuple):
    verdict: Verdict | None
    outcome: Outcome
    reason: BaseException | None = None  # why it did not pass


class Account(Struct):
    """All that the logbook needs to know of a claim."""

    claim: ClaimEntry
    uses: list[TrialUse] = []
    replayed: list[str] = []
    warnings: list[str] = []


class Attempt:
    def __init__(
        self, entry: ClaimEntry, engine: Engine, announce: Announce, raises: bool = False
    ) -> None:
        """With `raises`, a verb raises CheckFailed where its check fails the claim."""
        self._entry, self._engine, self._raises = entry, engine, raises
        self._source = SeedSource(engine, announce)
        self._checks: list[Check] = []
        self._figures: list[Figure] = []
        self._replayed: list[str] = []
        self.claim = Claim(self._answer, engine.settings)

    def conclude(self, raised: BaseException | None = None, skipped: bool = False) -> Judgement:
        """`raised` is what ended the claim's code, and `skipped` whether that was a skip."""
        __tracebackhide__ = True
        judgement = self._judge(raised, skipped)
        if judgement.verdict not in (None, "error"):
            try:
                for sketch in self.claim.sketches:
                    self._figures.append(sketch.render(self._source.values_read))
            except Exception as error:
                # A picture that fails must not hide a red verdict, nor pass unnoticed.
                if judgement.outcome != "failed":
                    error.add_note("Raised while drawing a figure.")
                    return Judgement("error", "failed", error)
                self._engine.warn(f"A figure of {self._entry.id} is missing: {explain(error)}")
        return judgement

    def account(self, **ending: object) -> Account:
        """`ending` has the entry's verdict, outcome, message and seconds."""
        entry = replace(self._entry, checks=self._checks, figures=self._figures, **ending)
        return Account(entry, self._source.uses, self._replayed, self._engine.warnings)

    def _answer(self, verb: Verb, label: object, pose: Callable[[Question], Question]) -> Check:
        """Keeps the check's true verdict, whatever the caller does with an exception."""
        __tracebackhide__ = True
        label, position = None if label is None else str(label), len(self._checks) + 1
        key = f"{self._entry.key}#{label or position}"
        if any(earlier.key == key for earlier in self._checks):
            key += f"#{position}"
        question, settings, error = Question(key, label, verb), self._engine.settings, None
        try:
            question = pose(question)
            if settings.replay is None:
                check = decide(question, self._source)
            else:
                self._replayed.extend(self._source.replay(question, settings.replay))
                check = unanswered(question)
        except Aborted as aborted:
            check, error = aborted.check, aborted.error
        except BaseException as misuse:
            check, error = Aborted(unanswered(question), misuse).check, misuse
        self._checks.append(check)
        if error:
            raise error
        # An allowed inconclusive check must not raise: that would hide the checks after it.
        allowed = check.verdict == "inconclusive" and settings.allow_inconclusive
        if self._raises and check.verdict in ("refuted", "inconclusive") and not allowed:
            raise CheckFailed(failure(check))
        return ShownCheck(**asdict(check))

    def _judge(self, raised: BaseException | None, skipped: bool) -> Judgement:
        checks, expect_refuted = self._checks, self._entry.expect_refuted
        if expect_refuted == "":
            return _misuse('expect_refuted needs a reason: @pytest.mark.expect_refuted("why").')
        if raised and not skipped and not isinstance(raised, CheckFailed):
            return Judgement("error", "failed", raised)
        first = {check.verdict: check for check in reversed(checks)}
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
                return _misuse(ONE_CHECK_ONLY)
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
