"""An experiment on forecasting real series in time, which come with matplotlib as sample data.

It shows what a shuffled split promises for such data. `splitting.forecast_walk` asks the same of a
simulated series.
"""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor

from trainlab.data import NumpyArray

SERIES = ("membrane potential", "EEG", "share price")

# A *window* is `LAGS` consecutive values, followed by the value that is to be predicted from them.
LAGS = 8
# The numbers of consecutive windows that stand for the past and for the future.
PAST = 400
FUTURE = 100


@cache
def channels(name: str) -> NumpyArray:
    """Return one of the `SERIES`, with a row for each channel. Only the EEG has several: four."""
    folder = Path(matplotlib.get_data_path(), "sample_data")
    if name == "EEG":
        row_per_moment = np.fromfile(folder / "eeg.dat", dtype="<f8").reshape(-1, 4)
        return row_per_moment.T
    if name == "membrane potential":
        return np.array([np.fromfile(folder / "membrane.dat", dtype="<f4")])
    if name == "share price":
        with np.load(folder / "goog.npz") as prices:
            return np.array([prices["price_data"]["adj_close"]])
    raise ValueError(f"The series must be one of {SERIES}, not {name!r}.")


def forecast(*, seed: int, series: str) -> dict[str, float]:
    """Compare the error that a shuffled split of the past promises with the error in the future.

    The model predicts each value from the 8 before it, by the 5 nearest neighbours. It is not told
    the time.

    Parameters
    ----------
    seed : int
        Draws the channel, the stretch of it that is used, and the shuffled split.
    series : {"membrane potential", "EEG", "share price"}
        The name of the series.

    Returns
    -------
    dict
        "shuffled": the mean absolute error on 100 windows that are held out of the past at random.
        "future": the same model's error on the 100 windows that follow the past.

    Examples
    --------
    >>> list(forecast(seed=0, series="EEG"))
    ['shuffled', 'future']
    """
    rng = np.random.default_rng(seed)
    channel = rng.choice(channels(series))
    windows = sliding_window_view(channel, LAGS + 1)  # a row for each window
    start = rng.integers(len(windows) - PAST - FUTURE + 1)  # leaves room for past and future
    present = start + PAST
    past = windows[start:present]
    future = windows[present : present + FUTURE]

    # As many windows are held out as the future has.
    training, held_out = train_test_split(past, test_size=FUTURE, random_state=seed)
    earlier_values = training[:, :LAGS]
    next_values = training[:, LAGS]
    model = KNeighborsRegressor().fit(earlier_values, next_values)
    return {
        "shuffled": _mean_absolute_error(model, held_out),
        "future": _mean_absolute_error(model, future),
    }


def _mean_absolute_error(model: KNeighborsRegressor, windows: NumpyArray) -> float:
    """Return the model's error in predicting each window's last value from those before it."""
    predicted = model.predict(windows[:, :LAGS])
    return float(np.abs(predicted - windows[:, LAGS]).mean())
