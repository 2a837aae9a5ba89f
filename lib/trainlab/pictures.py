"""The figures that the lesson's claims attach to the report.

A claim gives one of these functions to `claim.figure`, with some quantities. The function is then
called with matplotlib axes to draw on, and with each quantity's values, one for each seed.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from trainlab.data import CLASSES

# The values of one quantity: a number, a list or a dict for each seed.
ValuesBySeed = list[Any]


def sweep(axes: Axes, lines: dict[str, dict[str, ValuesBySeed]], levels: dict[str, float]) -> None:
    """Draw a sweep, which shows how a result varies with a setting such as the step size.

    Each setting gets a marker at the seeds' median, and a bar over the middle 80% of the seeds.

    Parameters
    ----------
    lines : dict
        One or two series, by their names in the legend. Each maps a setting's label on the x axis
        to the seeds' values, as in `{"He": {"0.01": [0.90, 0.92], "0.1": [0.95, 0.96]}}`.
    levels : dict
        The heights of up to two horizontal reference lines, by their names in the legend.
    """
    settings = _all_settings(lines)
    markers = ("o", "s")
    for index, (name, values_by_setting) in enumerate(lines.items()):
        # The settings stand at x = 0, 1, 2 and so on, whatever their labels say.
        offset = index / 10  # keeps the bars of the two lines apart
        x = [settings.index(setting) + offset for setting in values_by_setting]
        _draw_medians(axes, x, list(values_by_setting.values()), markers[index], name)

    line_styles = ("--", ":")  # there may be fewer levels than styles
    for (name, level), line_style in zip(levels.items(), line_styles, strict=False):
        axes.axhline(level, linestyle=line_style, color="grey", label=name)
    axes.set_xticks(range(len(settings)), settings)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _all_settings(lines: dict[str, dict[str, ValuesBySeed]]) -> list[str]:
    """List the settings of all the series, in the order in which they first appear."""
    settings: list[str] = []
    for values_by_setting in lines.values():
        settings += [setting for setting in values_by_setting if setting not in settings]
    return settings


def _draw_medians(
    axes: Axes, x: list[float], values_at_each_x: list[ValuesBySeed], marker: str, label: str
) -> None:
    """Draw the seeds' median at each x, with a bar from their 10th to their 90th percentile."""
    percentiles = [np.percentile(values, [10, 50, 90]) for values in values_at_each_x]
    low, median, high = np.transpose(percentiles)
    axes.errorbar(x, median, yerr=[median - low, high - median], fmt=marker, label=label)


def signal_by_depth(axes: Axes, tables: ValuesBySeed) -> None:
    """Draw the size of the activations layer by layer, for each of four initialisations.

    `tables` has a dict for each seed, such as `{"he": [0.83, 0.82, ...], "small": [...], ...}`.
    Each list has a standard deviation for each layer. Only the first seed's dict is drawn.
    """
    std_by_scheme = tables[0]
    labels = {"large": "variance 1", "he": "He", "xavier": "Xavier", "small": "variance 0.01²"}
    markers = {"large": "^", "he": "o", "xavier": "s", "small": "v"}
    for scheme, label in labels.items():
        std_by_layer = std_by_scheme[scheme]
        layers = range(1, len(std_by_layer) + 1)
        axes.semilogy(layers, std_by_layer, marker=markers[scheme], markersize=4, label=label)
    axes.set(xlabel="layer", ylabel="standard deviation of activations", xticks=[1, 5, 10, 15, 20])
    legend = axes.legend(ncols=2, loc="upper left")
    legend.set_in_layout(False)  # so that the legend's size does not shrink the axes
    axes.set_ylim(top=1e30)  # leaves room for the legend


def precision_against_recall(axes: Axes, scores_by_threshold: ValuesBySeed) -> None:
    """Draw a detector's mean precision against its mean recall, as its threshold varies.

    Each seed's value maps a threshold to a dict of scores, with "precision" and "recall" in it.
    """

    def mean_over_seeds(metric: str, threshold: float) -> float:
        return float(np.mean([scores[threshold][metric] for scores in scores_by_threshold]))

    thresholds = list(scores_by_threshold[0])
    recalls = [mean_over_seeds("recall", threshold) for threshold in thresholds]
    precisions = [mean_over_seeds("precision", threshold) for threshold in thresholds]
    axes.plot(recalls, precisions, "o-", markersize=4)
    for threshold, recall, precision in zip(thresholds, recalls, precisions, strict=True):
        if threshold in (0.5, 0.7, 0.9):  # only these points get a label
            label = f"threshold {threshold}"
            axes.annotate(label, (recall, precision), xytext=(4, 6), textcoords="offset points")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.05), ylim=(0, None))


def confusion(axes: Axes, matrices: ValuesBySeed) -> None:
    """Draw the sum of the seeds' confusion matrices for digits, in percent of each true digit."""
    digits = range(CLASSES)
    counts = np.sum(matrices, axis=0)
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True)
    # Only mistakes are coloured, since the diagonal would outshine them.
    mistakes = percentages.copy()
    np.fill_diagonal(mistakes, 0)
    # The colour scale goes well beyond the largest mistake, so no cell is too dark for its number.
    top_of_colour_scale = 1.6 * mistakes.max()
    axes.pcolormesh(digits, digits, mistakes, cmap="Oranges", vmax=top_of_colour_scale)
    for (true, predicted), percent in np.ndenumerate(percentages):
        if percent >= 1:
            axes.text(predicted, true, f"{percent:.0f}", ha="center", va="center")
    axes.set(xlabel="predicted digit", ylabel="true digit", xticks=digits, yticks=digits)
    axes.invert_yaxis()


def search_points(axes: Axes, grid_searches: ValuesBySeed, random_searches: ValuesBySeed) -> None:
    """Draw each candidate's validation accuracy against its step size, for both kinds of search.

    Each search is a dict from `search.tune`, which tries several candidate settings. Only the first
    seed's searches are drawn.
    """
    _draw_candidates(axes, grid_searches[0], marker="s", label="grid")
    _draw_candidates(axes, random_searches[0], marker="x", label="random")
    axes.set(xlabel="step size", ylabel="validation accuracy (%)")
    axes.legend(loc="upper left")


def _draw_candidates(axes: Axes, search: dict[str, Any], marker: str, label: str) -> None:
    """Draw a point for each candidate of one search: its step size and its accuracy in percent."""
    step_sizes = search["settings"][:, 0]  # a row for each candidate, with the step size first
    axes.semilogx(step_sizes, 100 * search["validation"], marker, alpha=0.7, label=label)
