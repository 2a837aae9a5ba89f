"""Which arguments get the same key, and results in the form in which they are stored."""

import dataclasses
import enum
from collections import OrderedDict, namedtuple
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from pytest_claims import trial
from pytest_claims.trials.cache.keys import KeyMaker
from pytest_claims.trials.experiments.encoding import encode_results
from pytest_claims.trials.experiments.results import TrialResult


def experiment(*, seed, x=None, y=1):
    return seed


def key(fn=experiment, **kwargs):
    return KeyMaker(None).key_experiment(trial(fn, **kwargs).experiments[0]).key


def spelled_out(value):
    """A description that is the same only for the same argument."""
    if isinstance(value, np.ndarray):
        return f"array({value.dtype.str}, {value.shape}, {value.tobytes()})"
    if isinstance(value, dict):
        return f"dict({spelled_out(list(value.items()))})"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(spelled_out, value))})"
    return repr(value)


# Few leaves, so that near misses such as 1, 1.0, True and "1" meet often.
leaves = st.sampled_from([None, 0, 1, 0.0, -0.0, 1.0, True, False, "", "1", b"1", "None", "list"])
arrays = npst.arrays(st.sampled_from(["f4", "f8", "i4", "u1", "?"]), npst.array_shapes(max_side=2))
arguments = st.recursive(
    leaves | arrays,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.lists(inner, max_size=2).map(tuple)
        | st.dictionaries(leaves, inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.lists(arguments, min_size=2, max_size=8, unique_by=spelled_out))
def test_different_arguments_never_share_a_key(values):
    keys = [key(x=value) for value in values]
    assert len(set(keys)) == len(values)
    assert keys == [key(x=value) for value in values]


class Colour(enum.IntEnum):
    RED = 1


@dataclasses.dataclass
class Config:
    hidden: int = dataclasses.field(default=0, repr=False, compare=False)

    def run(self, *, seed):
        return self.hidden


@dataclasses.dataclass(slots=True)
class Slotted:
    hidden: int = 0


Point = namedtuple("Point", "x")


def test_what_a_careless_key_would_miss(tmp_path):
    long, other = np.zeros(5000), np.zeros(5000)
    other[2500] = 1e-300
    decorated = Config()
    decorated.extra = 1
    (tmp_path / "data").write_text("1")
    values = [
        *(
            1,
            1.0,
            True,
            "1",
            np.float32(1),
            np.float64(1),
            np.array(1.0),
            Colour.RED,
            0.3,
            0.1 + 0.2,
        ),
        *(
            (1,),
            [1],
            {1},
            frozenset({1}),
            Point(1),
            range(1, 2),
            {"a": 1, "b": 2},
            {"b": 2, "a": 1},
        ),
        *(long, other, long.reshape(50, 100), long.astype("i8"), np.ma.masked_equal(long, 0)),
        *(Config(0), Config(1), decorated, Slotted(0), Slotted(1), Config, Slotted, np.sin, np.cos),
        *(partial(round, ndigits=1), partial(round, ndigits=2), lambda: 1, lambda: 2),
        *(OrderedDict(a=1), {"a": 1}, tmp_path / "data", str(tmp_path / "data"), tmp_path),
    ]
    keys = [key(x=value) for value in values]
    keys += [key(Config(0).run), key(Config(1).run), key(y=2)]
    (tmp_path / "data").write_text("2")
    keys += [key(x=tmp_path / "data"), key(x=tmp_path)]
    assert len(set(keys)) == len(keys)


def test_the_same_call_has_one_key():
    assert key() == key(y=1) == key(y=1, x=None) == key(x=None, y=1)
    assert key(x={"a", "b", "c"}) == key(x={"c", "b", "a"})
    assert key(Config(3).run) == key(Config(3).run)
    assert key(x=Colour.RED) == key(x=Colour.RED)


@given(st.one_of(arguments.filter(lambda value: "b'" not in repr(value)), st.floats()))
def test_a_result_survives_the_store(value):
    assert spelled_out(TrialResult(*encode_results([value])).value()) == spelled_out(value)


@dataclasses.dataclass(eq=False)
class Cell:
    neighbours: list


def linked(count):
    cells = [Cell([]) for _ in range(count)]
    for number, cell in enumerate(cells):
        cell.neighbours += [cells[number - 1], cells[number - 2], cells[(number + 7) % count]]
    return cells


WORLD = None


def explores(*, seed):
    return len(WORLD)


@pytest.mark.parametrize(
    ("world", "other"),
    [
        pytest.param(lambda: linked(5000), lambda: linked(4999), id="objects that know each other"),
        pytest.param(lambda: np.zeros(10**7), lambda: np.ones(10**7), id="a large array"),
        pytest.param(lambda: range(10**9), lambda: list(range(10**6)), id="a long list"),
    ],
)
def test_a_large_global_gets_a_key(monkeypatch, world, other):
    keys = []
    for make in (world, world, other):
        monkeypatch.setitem(globals(), "WORLD", make())
        keys.append(key(explores))
    assert keys[0] == keys[1] != keys[2]


def test_one_element_of_a_large_argument_counts():
    big = np.zeros(3 * 10**6)
    other = big.copy()
    other[1] = 1
    assert key(x=big) != key(x=other)
