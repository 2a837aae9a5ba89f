"""Two trained classifiers, example by example"""

from functools import cache

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from pytest_claims import sampled_from, trial

x_train, x_test, y_train, y_test = train_test_split(
    *load_digits(return_X_y=True), test_size=900, random_state=0
)
MODELS = {"SVM": SVC, "naive Bayes": GaussianNB}


@cache
def trained(model):
    return MODELS[model]().fit(x_train, y_train)


def is_right(*, example, model):
    image, label = example
    return trained(model).predict([image])[0] == label


example = sampled_from(list(zip(x_test, y_test, strict=True)))
svm, bayes = (trial(is_right, example=example, model=name).named(name) for name in MODELS)


def test_the_svm_is_better(claim):
    """The SVM gets more digits right than naive Bayes."""
    claim.greater(svm, bayes)


def test_the_svm_is_good(claim):
    """The SVM gets over nine digits in ten right."""
    claim.usually(svm, share=0.9)
