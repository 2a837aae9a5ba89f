"""The lesson's data, models and experiments.

An experiment is a function of `seed` and other keywords that returns numbers.
"""
