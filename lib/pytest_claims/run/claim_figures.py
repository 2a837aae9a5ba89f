"""The figures of one claim, from the call of `claim.figure` until they are drawn.

A figure shows the seeds that the claim's checks have read, so it is drawn only when the claim ends.
`checks.figure_values` gets the values, and may have to run further trials for them.

Those trials must see the patches that held when the figure was asked for. But a patch by a `with`
block or a decorator is over when the claim ends. A figure under such a patch therefore collects its
values early, and again after each verb for as long as the patch lasts.
"""

from pytest_claims.checks.figure_values import FigureValues
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.record import Figure
from pytest_claims.trials.experiments.properties import PropertyLeftOut

__tracebackhide__ = True


class ClaimFigures:
    """Keeps the figures that a claim has asked for, and draws them at its end."""

    def __init__(self, trial_checks: TrialChecks, root: str) -> None:
        """`trial_checks` has the results that the claim has read. `root` is the run's folder."""
        self._trial_checks = trial_checks
        self._root = root
        self._pending: list[FigureValues] = []
        self.drawn: list[Figure] = []

    def add(self, request: FigureRequest) -> None:
        """Keep a figure to be drawn later. If a patch is in force, its values are collected now."""
        figure = FigureValues(request, self._trial_checks, self._root)
        self._pending.append(figure)
        figure.collect_while_patched()

    def collect_while_patched(self) -> None:
        """Collect the values of each figure that was asked for under a patch which still holds.

        The patch may be gone when the figure is drawn. Call this after each verb, since its checks
        may have read more seeds for the figure to show.
        """
        for figure in self._pending:
            figure.collect_while_patched()

    def draw(self, may_run_trials: bool) -> None:
        """Draw the figures, and add them to `drawn`.

        Without `may_run_trials`, a figure that would need further trials is left out.
        """
        for figure in self._pending:
            if may_run_trials or not figure.needs_trials():
                self._draw_one(figure, may_run_trials)

    def _draw_one(self, figure: FigureValues, may_run_trials: bool) -> None:
        """Draw one figure, and add it to `drawn`.

        If the results of its trials lack a property that it reads, the trials run again. Without
        `may_run_trials`, such a figure is left out instead.
        """
        try:
            picture = _render(figure, with_all_properties=False)
        except PropertyLeftOut:
            # A trial leaves slow or huge `@property` values out of its result. The user's drawing
            # function has read one, so the trials have to run again and keep them all.
            if not may_run_trials:
                return
            picture = _render(figure, with_all_properties=True)
        self.drawn.append(picture)


def _render(figure: FigureValues, *, with_all_properties: bool) -> Figure:
    """Get a figure's final values, running trials if need be, and have the user's function draw."""
    final_values = figure.at_the_end(with_all_properties)
    return figure.request.render(final_values)
