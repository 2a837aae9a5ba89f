"""A figure of medians, which shows where a headline claim stops holding.

`claim.curve` draws means, on a fixed number of seeds. This figure is for the claims in which a few
runs pull the mean far from the typical one, or whose checks read very different numbers of seeds.
"""

from trainlab.pictures import sweep


def attach_sweep(claim, lines, *, x, y, levels, caption):
    """`lines` has, for each line's name, its quantity at each place along the x axis."""

    def draw(axes, *values):
        runs = iter(values)
        drawn = {name: {str(place): next(runs) for place in line} for name, line in lines.items()}
        sweep(axes, drawn, levels)
        axes.set(xlabel=x, ylabel=y)

    quantities = [quantity for line in lines.values() for quantity in line.values()]
    caption += " Marks are medians, and bars cover the middle 80% of the seeds."
    claim.figure(draw, *quantities, caption=caption)
