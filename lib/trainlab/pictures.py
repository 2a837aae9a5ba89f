"""The lesson's pictures. Each draws on matplotlib axes, from lists of results by seed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

Results = list[Any]


def sweep(axes: Axes, lines: dict[str, dict[str, Results]], levels: dict[str, float]) -> None:
    """For each line, its runs at each place: the median, and a bar over the middle 80% of seeds."""
    places = list(dict.fromkeys(place for runs in lines.values() for place in runs))
    for number, (line, runs) in enumerate(lines.items()):
        low, median, high = np.transpose(
            [np.percentile(run, [10, 50, 90]) for run in runs.values()]
        )
        x = [places.index(place) + number / 10 for place in runs]  # apart, to be seen
        axes.errorbar(x, median, [median - low, high - median], fmt="os"[number], label=line)
    for (name, level), style in zip(levels.items(), ("--", ":"), strict=False):
        axes.axhline(level, linestyle=style, color="grey", label=name)
    axes.set_xticks(range(len(places)), places)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize="small")


def signal_by_depth(axes: Axes, tables: Results) -> None:
    names = {"large": "variance 1", "he": "He", "xavier": "Xavier", "small": "variance 0.01²"}
    for (scheme, name), marker in zip(names.items(), "^osv", strict=True):
        std = tables[0][scheme]
        axes.semilogy(range(1, len(std) + 1), std, marker=marker, markersize=4, label=name)
    axes.set(xlabel="layer", ylabel="standard deviation of activations", xticks=[1, 5, 10, 15, 20])
    axes.legend(ncols=2, loc="upper left", fontsize="small").set_in_layout(False)
    axes.set_ylim(top=1e30)


def learning_curve(axes: Axes, *accuracies: Results) -> None:
    """Accuracies without dropout at 50, 100, 200 and 400 examples, then with it at 50 and 100."""
    sizes = [50, 100, 200, 400]
    for runs, label, style in (
        (accuracies[:4], "plain", "o-"),
        (accuracies[4:], "dropout 0.5", "s--"),
    ):
        mean, spread = ([100 * summary(run) for run in runs] for summary in (np.mean, np.std))
        x = np.array(sizes[: len(runs)]) * (1 if label == "plain" else 1.03)  # apart, to be seen
        axes.errorbar(x, mean, spread, fmt=style, capsize=3, label=label)
    axes.set(xscale="log", xlabel="training examples", ylabel="test accuracy (%)")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.legend(loc="lower right")


def precision_against_recall(axes: Axes, sweeps: Results) -> None:
    thresholds = list(sweeps[0])
    recall, precision = (
        [np.mean([sweep[t][metric] for sweep in sweeps]) for t in thresholds]
        for metric in ("recall", "precision")
    )
    axes.plot(recall, precision, "o-", markersize=4)
    for threshold, x, y in zip(thresholds, recall, precision, strict=True):
        if threshold in (0.5, 0.7, 0.9):
            axes.annotate(f"threshold {threshold}", (x, y), (4, 6), textcoords="offset points")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.05), ylim=(0, None))


def confusion(axes: Axes, matrices: Results) -> None:
    total = np.sum(matrices, axis=0)
    percent = 100 * total / total.sum(axis=1, keepdims=True)
    errors = np.where(np.eye(10, dtype=bool), 0, percent)
    axes.pcolormesh(range(10), range(10), errors, cmap="Oranges", vmax=1.6 * errors.max())
    for (true, predicted), share in np.ndenumerate(percent):
        if share >= 1:
            axes.text(predicted, true, f"{share:.0f}", ha="center", va="center", fontsize="small")
    axes.set(xlabel="predicted digit", ylabel="true digit", xticks=range(10), yticks=range(10))
    axes.invert_yaxis()


def search_points(axes: Axes, grids: Results, randoms: Results) -> None:
    for search, label, marker in (grids[0], "grid", "s"), (randoms[0], "random", "x"):
        steps = search["settings"][:, 0]
        axes.semilogx(steps, 100 * search["validation"], marker, alpha=0.7, label=label)
    axes.set(xlabel="step size", ylabel="validation accuracy (%)")
    axes.legend(loc="upper left")
