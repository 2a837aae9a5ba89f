"""Every way in which a claim's test can end."""

import unittest
from contextlib import suppress

import numpy as np
import pytest

from experiments import normal
from pytest_claims import trial

standard, good = trial(normal), trial(normal, mean=5)
nan = trial(lambda seed: np.nan if seed == 3 else normal(seed=seed))
known_false = pytest.mark.expect_refuted("It is 0.")


def raises(*, seed, error=ValueError):
    if seed == 5:
        raise error("the experiment's own words")
    return normal(seed=seed, mean=5)


@pytest.fixture
def broken():
    raise OSError("in a fixture")


@pytest.fixture
def broken_later():
    yield
    raise OSError("in a teardown")


def test_greater(claim):
    """The mean is above 1.

    This paragraph is not part of the statement.
    """
    assert claim.greater(good, 0.5, by=1).interval[0] > 1


def test_refuted(claim):
    """The mean is above 3."""
    claim.greater(standard, 3)


def test_inconclusive(claim):
    claim.greater(standard + 0.4, 0, max_seeds=30)


@known_false
def test_finding(claim):
    claim.greater(standard, 3)


@known_false
def test_outdated(claim):
    claim.less(standard, 3)


@known_false
def test_undecided_finding(claim):
    claim.greater(standard, 0, max_seeds=8)


@pytest.mark.skip(reason="no GPU")
def test_skipped(claim):
    pass


@pytest.mark.xfail
def test_xfailed(claim):
    claim.greater(standard, 3)


class TestGroup:
    @pytest.mark.claim_key("pinned")
    @pytest.mark.parametrize("mean", [2, 3])
    def test_two_checks(self, claim, mean):
        claim.greater(trial(normal, mean=mean), 0)
        claim.less(trial(normal, mean=mean), 9, label="upper")


def test_nan(claim):
    claim.greater(nan, 0)


def test_raises(claim):
    claim.greater(trial(raises), 0)


@known_false
def test_raises_when_marked(claim):
    claim.less(trial(raises), 0)


@pytest.mark.xfail
def test_raises_under_xfail(claim):
    claim.less(trial(raises), 0)


def test_exits(claim):
    claim.greater(trial(raises, error=SystemExit), 0)


def test_experiment_lacks_a_package(claim):
    claim.greater(trial(lambda seed: pytest.importorskip("absent_package")), 0)


def test_map_raises(claim):
    claim.greater(good.map(len), 0)


def test_asserted(claim):
    assert good > 0


def test_no_check(claim):
    pass


def test_caught(claim):
    try:
        claim.less(good, 0)
    except AssertionError:
        claim.greater(good, 0)


def test_caught_error(claim):
    with suppress(Exception):
        claim.less(nan, 0)


def test_caught_then_skipped(claim):
    try:
        claim.less(good, 0)
    except AssertionError:
        pytest.skip()


def test_in_a_subtest(claim, subtests):
    with subtests.test():
        claim.less(good, 0)


def test_assert_afterwards(claim):
    assert claim.greater(good, 0).estimate < 0


def test_fixture_fails(claim, request):
    request.getfixturevalue("broken")


def test_setup_fails(claim, broken):
    pass


def test_teardown_fails(claim, broken_later):
    claim.greater(good, 0)


@known_false
def test_marked_two_checks(claim):
    claim.greater(good, 0)
    claim.less(good, 0)


@known_false
def test_marked_two_refuted(claim):
    claim.less(good, 0)
    claim.less(good, 1)


@pytest.mark.expect_refuted
def test_marked_no_reason(claim):
    claim.less(good, 0)


@known_false
def test_marked_in_a_loop_of_one(claim):
    for quantity in [good]:
        claim.less(quantity, 0)


def is_negative(asked):
    asked.less(good, 0)


@known_false
def test_marked_second_in_a_helper(claim):
    claim.less(good, 1)
    is_negative(claim)


@known_false
def test_marked_then_asserts(claim):
    assert claim.less(good, 0).estimate < 0


def test_failed_subtest(claim, subtests):
    with subtests.test():
        raise ValueError
    claim.greater(good, 0)


class TestWithUnittest(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def take(self, claim):
        self.claim = claim

    def test_case_holds(self):
        self.claim.greater(good, 0)

    def test_case_refuted(self):
        self.claim.less(good, 0)

    def test_case_asserts(self):
        self.claim.greater(good, 0)
        self.assertEqual(1, 2)  # noqa: PT009

    def test_case_skips(self):
        self.skipTest("no GPU")

    @known_false
    def test_case_finding(self):
        self.claim.less(good, 0)

    def test_case_failed_subtest(self):
        with self.subTest():
            raise ValueError
        self.claim.greater(good, 0)


def test_asks_late(request):
    request.getfixturevalue("claim").less(standard, 3)


@pytest.mark.parametrize("claim", ["insurance"])
def test_not_ours(claim):
    assert claim == "insurance"
