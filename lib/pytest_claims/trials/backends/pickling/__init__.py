"""Pickling experiments, patches and examples for a new interpreter.

- `pickler` pickles and unpickles. It opens with what is sent by name and what by value, so start
  there.
- `addresses` lists the objects that the project's modules hold, which are sent by name.
- `stand_ins` makes the empty modules that take the place of test files.
- `reducers` tells pickle how to rebuild what it can't by itself, such as a lock or a closure.
"""

from pytest_claims.trials.backends.pickling.pickler import (
    MAX_BYTES_OF_A_GLOBAL,
    Pickling,
    load_each,
)
from pytest_claims.trials.backends.pickling.stand_ins import stand_ins_for

__all__ = ["MAX_BYTES_OF_A_GLOBAL", "Pickling", "load_each", "stand_ins_for"]
