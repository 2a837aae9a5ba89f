"""What the verdicts rest on: the data, whether they are real, and the model."""

import pytest

on = pytest.mark.claim_setting

LESSONS_NETWORK = on("Real 8 x 8 digits; the lesson's network, with two hidden layers of 1,024.")
ONE_LAYER = on("Real 8 x 8 digits; one hidden layer of 128.")
TWO_LAYERS = on("Real 8 x 8 digits; two hidden layers of 256.")
FOUR_LAYERS = on("Real 8 x 8 digits; four hidden layers of 64, trained by SGD.")
LINEAR = on("Real 8 x 8 digits; a linear classifier.")
FOUR_DATA_SETS = on(
    "Real digits, wines, breast tumours and irises, ten of each class, split by the seed; "
    "two hidden layers of 256."
)
WINE = on("Real wines, split by the seed; five nearest neighbours.")
RANDOM_INPUTS = on("Synthetic normal inputs; 20 untrained layers.")
RANDOM_SUMS = on("Synthetic random inputs; one layer.")
RANDOM_WALK = on("A synthetic random walk; five nearest neighbours in time.")
SYNTHETIC_PARTS = on("Synthetic readings from two normal distributions; logistic regression.")
RARE_CASES = on("Real data thinned to 5% of cases, split by the seed; logistic regression.")
SEARCH = on("Real 8 x 8 digits; one hidden layer of 32, and three hyperparameters.")
