"""The one margin on the digits' accuracy."""

from trainlab.data import DIGITS_TEST_SIZE

# The lesson speaks of "measurable" differences. The standard error of an accuracy on its 450 images
# is 1.5 to 2 points, so a difference counts as measurable from 2 points. Where a statement gives
# only a direction or a ranking ("rises", "worse", "the most effective"), the margin is 0.
MEASURABLE = 0.02

# Accuracy moves in steps of one test image. The budget is several times what any claim here needs.
DIGITS = {"resolution": 1 / DIGITS_TEST_SIZE, "max_seeds": 2000}
