"""Quantities: the lazy values that a user builds, and that the verbs of a claim are given.

A quantity only says how to compute a number from its inputs. A check, in `checks/`, later supplies
the inputs' values: for one seed at a time, or for all the rows of recorded runs at once.

Start reading at `base.py`, which says what a quantity consists of and how it is evaluated.

What makes a quantity:

- `trial.py`: `trial`, for an experiment.
- `recorded.py`: `recorded` and `RecordedRuns`, for runs that were done earlier.
- `summaries.py`: `metric` and `across`, which give one number for many rows or tasks.
- `best_of.py`: `best_of`, the best of several candidates.
- `slope.py`: `slope`, of a quantity against a setting.

The class `Quantity` is built up in four modules, each on top of the one before:

- `base.py`: its inputs, its text, and the `Evaluator` through which a check gets its values.
- `operators.py`: arithmetic and comparisons, such as `a - b` and `a > b`.
- `numpy_calls.py`: numpy's functions, such as `np.sqrt(q)`.
- `quantity.py`: `Quantity` itself with its named methods, and `combine`.

The longer methods of `Quantity` have modules of their own:

- `raw_values.py`: `q[key]`, and the user's functions in `map` and `combine`.
- `filling.py`: `fillna`.
- `substitution.py`: the same computation on other inputs, for `at`, `dropna` and their like.

What all those rest on:

- `inputs.py`: the kinds of input that a quantity is computed from.
- `values.py`: reading a raw result as numbers or conditions, and how much of it is rounding.
- `operations.py`: applying one operator or function to the values of one seed.
- `numpy_functions.py`: which kind of operation each of numpy's functions is.
- `summary_kinds.py`: `Metric` and `Across`, the inputs that `metric` and `across` make.
- `shared_text.py`: one text and one name for several quantities that are alike.
- `sentence_scores.py`: sacrebleu's metrics.
"""
