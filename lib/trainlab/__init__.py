"""The data, models and experiments with which `claims/` tests a lesson on training neural networks.

An *experiment* is a function that takes `seed` and other keywords, and returns a number or a dict
of results. The same arguments always give the same result. This package knows nothing of pytest or
of the plugin: a claim wraps an experiment itself, as in `trial(train, n=100)["accuracy"]`.

In this package, an *example* is one input with its label, such as an image and its digit.

Start with `digits.py`, and then read `networks.py` and `data.py`, which it uses.

The experiments, by the subject of their claims:

- Splitting the data: `splitting.py`, and `series.py` for real series in time.
- Initialisation: `propagation.py` for untrained layers, and `depth.py` for trained ones.
- Normalisation: `normalisation.py`, and `transformer.py` for sequences.
- Overfitting: `digits.py` for the lesson's own experiment, `regularisation.py` for how each remedy
  acts, `remedies.py` for the remedies on other data sets, and `language.py` for a language model.
- Metrics: `metrics.py` for simulated faults, and `rare_classes.py` for real data.
- Hyperparameters: `search.py`.

What they share:

- `data.py` has the digits and MNIST-1D, and `real_data.py` splits four data sets three ways.
- `networks.py` has the network, the training loop and the accuracy.
- `augmentation.py` has random changes to images.
- `pictures.py` draws the figures that claims attach to the report.
"""
