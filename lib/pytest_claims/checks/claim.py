"""The verbs, measurements and figures: what the `claim` fixture and `Session.claim` give."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar, Unpack, overload

from pytest_claims.checks import question as valid
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.limits import Limits, MeanOptions, measuring, with_limits
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import TableRequest, overall_column
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import distinct_names
from pytest_claims.record import Best, Check, Verb
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.settings import Settings

Side = Quantity | float
Name = TypeVar("Name")

_FIRST_FIVE = range(5)


class CheckRunner(Protocol):
    """What the verbs hand their questions to. Misuse raises inside `build`, and so is recorded."""

    def run_checks(
        self, verb: Verb, label: object, build: Callable[[Question], list[Question]]
    ) -> list[Check]:
        """Decide all the questions that `build` makes of a blank one."""

    def run_table(self, label: object, build: Callable[[Question], TableRequest]) -> Any:
        """Measure the cells of the table that `build` lays out."""

    def add_figure(self, request: FigureRequest) -> None:
        """Draw this figure when the claim ends."""


class Claim:
    """Each call of a verb is a check. Under pytest it raises unless the check is supported."""

    def __init__(self, runner: CheckRunner, settings: Settings) -> None:
        self._runner, self._settings = runner, settings

    @overload
    def greater(self, a: Side, b: Side, by: float = 0, **options: Unpack[MeanOptions]) -> Check: ...

    @overload
    def greater(
        self, a: Side, b: Mapping[Name, Side], by: float = 0, **options: Unpack[MeanOptions]
    ) -> dict[Name, Check]: ...

    def greater(self, a: Side, b: Any, by: float = 0, **options: Unpack[MeanOptions]) -> Any:
        """mean(a - b) > by. A negative `by` says "at most this much worse".

        `b` may be a dict of rivals. Each then gets a check, and they are returned by name.
        """
        __tracebackhide__ = True
        return self._compare("greater", a, b, by, options)

    @overload
    def less(self, a: Side, b: Side, by: float = 0, **options: Unpack[MeanOptions]) -> Check: ...

    @overload
    def less(
        self, a: Side, b: Mapping[Name, Side], by: float = 0, **options: Unpack[MeanOptions]
    ) -> dict[Name, Check]: ...

    def less(self, a: Side, b: Any, by: float = 0, **options: Unpack[MeanOptions]) -> Any:
        """mean(a - b) < -by. `b` may be a dict of rivals."""
        __tracebackhide__ = True
        return self._compare("less", a, b, by, options)

    @overload
    def equal(self, a: Side, b: Side, within: float, **options: Unpack[MeanOptions]) -> Check: ...

    @overload
    def equal(
        self, a: Side, b: Mapping[Name, Side], within: float, **options: Unpack[MeanOptions]
    ) -> dict[Name, Check]: ...

    def equal(self, a: Side, b: Any, within: float, **options: Unpack[MeanOptions]) -> Any:
        """-within < mean(a - b) < within: evidence of sameness. `b` may be a dict of rivals."""
        __tracebackhide__ = True
        return self._compare("equal", a, b, within, options)

    def usually(self, condition: Quantity, share: float, **options: Unpack[Limits]) -> Check:
        """The condition holds on more than this share of seeds."""
        __tracebackhide__ = True

        def build(blank: Question) -> list[Question]:
            if not 0 < (least := valid.plain_number("share", share)) < 1:
                raise ClaimError(
                    f"share must lie strictly between 0 and 1, not {share!r}: no number of seeds "
                    'can show "always" or "never". Try share=0.9.'
                )
            question = replace(blank, sides=valid.as_sides(condition), region=(least, math.inf))
            return [with_limits(question, options, self._settings)]

        return self._runner.run_checks("usually", options.get("label"), build)[0]

    def reproduces(
        self,
        a: Quantity,
        figure: float,
        seeds: Iterable[int] = _FIRST_FIVE,
        *,
        within: float,
        label: str | None = None,
    ) -> Check:
        """The mean on exactly these seeds is within `within` of a published figure."""
        __tracebackhide__ = True

        def build(blank: Question) -> list[Question]:
            printed, margin = valid.plain_number("figure", figure), valid.as_size("within", within)
            question = replace(blank, printed=printed, region=(printed - margin, printed + margin))
            question = replace(question, sides=valid.as_sides(a), seeds=valid.as_seeds(seeds))
            if (question.is_recorded or not question.experiments) and seeds is not _FIRST_FIVE:
                raise ClaimError("All recorded runs count. Choose some with .where(seed=[...]).")
            if question.examples is not None and seeds is _FIRST_FIVE:
                return [replace(question, seeds=valid.as_seeds(range(len(question.examples))))]
            return [question]

        return self._runner.run_checks("reproduces", label, build)[0]

    def measure(
        self,
        a: Quantity,
        b: Side | None = None,
        *,
        seeds: int | None = None,
        level: float = USUAL_LEVEL,
        label: str | None = None,
    ) -> Check:
        """The mean of a, or of a - b, on exactly this many seeds. It asserts nothing.

        The result has `.values`, `.mean`, `.sd` and `.interval`. Recorded runs need no `seeds`.
        """
        __tracebackhide__ = True

        def build(blank: Question) -> list[Question]:
            sides = valid.as_sides(a) if b is None else valid.as_sides(a, b)
            return [measuring(replace(blank, sides=sides, level=valid.as_level(level)), seeds)]

        return self._runner.run_checks("measure", label, build)[0]

    def table(
        self,
        cells: Mapping[Any, Mapping[Any, Quantity | None]],
        *,
        seeds: int | None = None,
        best: Best | Mapping[Any, Best | None] | Sequence[Best | None] | None = "highest",
        overall: str | None = None,
        level: float = USUAL_LEVEL,
        label: str | None = None,
    ) -> Any:
        """Measure each cell of `{row: {column: quantity}}`, and mark each column's unbeaten rows.

        `overall` adds a column with each row's "mean" or "iqm" across the others.
        The result has `.to_markdown()`, `.to_latex()` and `.to_frame()`.
        """
        __tracebackhide__ = True

        def build(blank: Question) -> TableRequest:
            blank = replace(blank, level=valid.as_level(level))

            def build_cell(quantity: Quantity) -> Question:
                question = replace(blank, sides=valid.as_sides(quantity))
                return measuring(question, seeds if question.experiments else None)

            request = TableRequest.checked(cells, best, blank.level, build_cell)
            if overall is not None:
                request = request.with_column(*overall_column(request, overall), build_cell)
            if not any(question.experiments for question in request.questions.values()):
                measuring(next(iter(request.questions.values())), seeds)  # refuses any `seeds`
            return request

        return self._runner.run_table(label, build)

    def figure(self, draw: Callable[..., object], *quantities: Quantity, caption: str) -> None:
        """Attach a picture to the report. It is drawn when the claim ends.

        Call it before any check that may raise. A quantity that the claim's checks have read is
        drawn on the seeds that they read. Any other is run for the figure: on the seeds of the
        figure's other quantities, or else on those of the claim's largest check.

        Parameters
        ----------
        draw : callable
            Is called as `draw(axes, *values)`, with matplotlib axes and, for each quantity, the
            list of its values.
        *quantities : Quantity
            Trials or recorded runs, and anything computed from them.
        caption : str
            Stands under the picture.

        Raises
        ------
        ClaimError
            If `draw` is no function, or one of the quantities is none.

        Examples
        --------
        >>> def test_the_loss_is_low(claim):
        ...     loss = trial(train)["loss"]
        ...     claim.figure(lambda axes, losses: axes.hist(losses), loss, caption="Losses.")
        ...     claim.less(loss, 0.1)
        """
        if not callable(draw) or not all(isinstance(q, Quantity) for q in quantities):
            raise ClaimError("claim.figure takes a function that draws, then quantities.")
        self._runner.add_figure(FigureRequest(draw, quantities, str(caption)))

    def _compare(self, verb: Verb, a: Side, b: Any, margin: float, options: MeanOptions) -> Any:
        __tracebackhide__ = True

        def build(blank: Question) -> list[Question]:
            if verb == "equal":
                region = (-(within := valid.as_size("within", margin)), within)
            else:
                by = valid.plain_number("by", margin)
                region = (by, math.inf) if verb == "greater" else (-math.inf, -by)
            resolution, bounds = options.get("resolution"), options.get("bounds")
            step = None if resolution is None else valid.as_size("resolution", resolution)
            ends = None if bounds is None else valid.as_bounds(bounds, region)
            blank = replace(blank, region=region, resolution=step, bounds=ends)
            if isinstance(a, Mapping):
                raise ClaimError(f"The dict of rivals comes second: claim.{verb}(ours, rivals).")
            if isinstance(b, Mapping):
                questions = _against_rivals(blank, a, b)
            else:
                questions = [replace(blank, sides=valid.as_sides(a, b))]
            return [with_limits(question, options, self._settings) for question in questions]

        checks = self._runner.run_checks(verb, options.get("label"), build)
        return dict(zip(b, checks, strict=True)) if isinstance(b, Mapping) else checks[0]


def _against_rivals(blank: Question, ours: Side, rivals: Mapping[Any, Side]) -> list[Question]:
    if not rivals:
        raise ClaimError("There are no rivals: the dict is empty, so nothing would be checked.")
    questions = []
    for name, rival in zip(distinct_names(list(rivals), "rivals"), rivals.values(), strict=True):
        if isinstance(rival, Quantity) and name and not rival.name:
            rival = rival.named(name)
        try:
            sides = valid.as_sides(ours, rival)
        except ClaimError as error:
            raise ClaimError(f"Against the rival {name!r}: {error}") from None
        label = f"{blank.label}: {name}" if blank.label else name
        questions.append(replace(blank, label=label, sides=sides))
    return questions
