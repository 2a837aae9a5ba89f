"""Forecasting real series in time, which come with matplotlib."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor

from trainlab.data import Array

SERIES = ("membrane potential", "EEG", "share price")
LAGS, PAST, FUTURE = 8, 400, 100


@cache
def channels(name: str) -> Array:
    """A row for each recording. The EEG has four."""
    folder = Path(matplotlib.get_data_path(), "sample_data")
    if name == "EEG":
        return np.fromfile(folder / "eeg.dat", "<f8").reshape(-1, 4).T
    if name == "membrane potential":
        return np.fromfile(folder / "membrane.dat", "<f4")[None]
    if name == "share price":
        with np.load(folder / "goog.npz") as prices:
            return np.array([prices["price_data"]["adj_close"]])
    raise ValueError(f"series must be one of {SERIES}, not {name!r}")


def forecast(*, seed: int, series: str) -> dict[str, float]:
    """Predict each value from the 8 before it, on a stretch that the seed draws.

    The model takes the 5 nearest neighbours, and is not told the time. Returns the mean absolute
    error that a shuffled split of the past promises, and the same model's error in the future.
    """
    rng = np.random.default_rng(seed)
    windows = sliding_window_view(rng.choice(channels(series)), LAGS + 1)
    start = rng.integers(len(windows) - PAST - FUTURE + 1)
    past, future = np.split(windows[start : start + PAST + FUTURE], [PAST])
    known, held_out = train_test_split(past, test_size=FUTURE, random_state=seed)
    model = KNeighborsRegressor().fit(known[:, :-1], known[:, -1])
    return {
        name: float(np.abs(model.predict(asked[:, :-1]) - asked[:, -1]).mean())
        for name, asked in (("shuffled", held_out), ("future", future))
    }
