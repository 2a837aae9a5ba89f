"""What stands in an experiment's arguments until a trial fills it in: `SEED`, `SEEDS`, `FOLDER`.

A placeholder may lie anywhere inside an argument, as in `Config(model=Forest(random_state=SEED))`.
To find it without knowing any of those classes, `filled_copy` deep-copies the argument, and each
placeholder answers `copy.deepcopy` with its value for the trial.

A placeholder has no value before that, so making a number or a text of it raises: the result would
silently be the same in every trial. pydantic and OmegaConf check the types of what they hold, and
`configs/` has what lets a placeholder past them. The placeholder for an example is in
`examples.py`.
"""

import copy
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.configs import omegaconf_nodes, pydantic_fields
from pytest_claims.trials.fingerprints.project import is_library_file

__tracebackhide__ = True

MAX_IN_A_BATCH = 10_000

# Under this key, `filled_copy` puts its function into deepcopy's memo. No object's id is negative.
_MEMO_KEY_OF_FILL = -1

# To a type checker, each placeholder is also what it stands for, so that `random_state=SEED` is
# accepted. At run time it must not be, or it would have a value.
if TYPE_CHECKING:
    _CheckedAsInt = int
    _CheckedAsListOfInts = list[int]
    _CheckedAsPath = Path
else:
    _CheckedAsInt = _CheckedAsListOfInts = _CheckedAsPath = object


class Placeholder:
    """Stands in the arguments of `trial` for a value that each trial fills in.

    This is the type of `SEED`, `SEEDS(n)`, `FOLDER` and what `sampled_from` returns; the class is
    not called directly. Pass a placeholder as it is. It has no value until a trial runs, so making
    text or a number of it raises ClaimError.

    Examples
    --------
    >>> from pytest_claims import FOLDER, SEED, Placeholder
    >>> isinstance(SEED, Placeholder), isinstance(FOLDER / "model.pt", Placeholder)
    (True, True)
    >>> f"run-{SEED}"  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    pytest_claims.errors.ClaimError: SEED has no value until a trial runs, ...
    """

    # This is no dataclass, since `asdict` and libraries of configurations would take that apart.

    _advice: ClassVar[str]  # what to write in place of computing with the placeholder
    _class_for_pydantic: ClassVar[type | None] = None  # the class it poses as, such as Path

    def __init__(self, name: str, below: tuple[Any, ...] = (), size: int = 0) -> None:
        # All kinds have the same fields, so that an experiment can read them without asking which.
        self.name = name  # "SEED", "SEEDS", "FOLDER" or "EXAMPLE"
        # The way down into a folder or an example: ("a", "b") for `FOLDER / "a" / "b"`, and for
        # `example["a"]["b"]`.
        self.below = below
        self.size = size  # the `n` of `SEEDS(n)`, and otherwise 0

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """Give the trial's value inside `filled_copy`, and stay a placeholder in any other copy."""
        if _MEMO_KEY_OF_FILL not in memo:
            return self
        fill = memo[_MEMO_KEY_OF_FILL]
        return fill(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placeholder) and self._as_written() == other._as_written()

    def __hash__(self) -> int:
        return hash(self._as_written())

    def __repr__(self) -> str:
        """Show the placeholder as it is written, in a string that refuses `f"{SEED!r}"`."""
        return _ReprOfPlaceholder(self)

    def _as_written(self) -> str:
        """Return the text that shows this placeholder, such as "SEED" or "SEEDS(32)"."""
        return self.name

    def _refuse(self, *_operands: object) -> NoReturn:
        """Raise ClaimError, since nothing can be computed from a placeholder."""
        raise ClaimError(
            f"{self!r} has no value until a trial runs, so nothing can be made from it here. "
            f"{self._advice}"
        )

    if not TYPE_CHECKING:  # to a type checker, these would clash with those of int, list and Path

        @property
        def __class__(self) -> type:
            """The class that `isinstance` sees, which is the true one unless pydantic asks.

            Both OmegaConf and pydantic would reject a placeholder, and both call `isinstance` on a
            value before they check it. So this is the moment to get past their checks. If OmegaConf
            asks, it is patched to accept placeholders. If pydantic asks, the placeholder poses as
            the class that it stands for, as FOLDER does as a Path.
            """
            caller = sys._getframe(1)
            if omegaconf_nodes.is_omegaconf(caller):
                omegaconf_nodes.accept_as_value(Placeholder)
            elif self._class_for_pydantic and pydantic_fields.is_pydantic(caller):
                return self._class_for_pydantic
            return type(self)

        __str__ = __format__ = __fspath__ = __index__ = __float__ = __neg__ = _refuse
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
        __truediv__ = __rtruediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
        __xor__ = __rxor__ = __and__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


class _ReprOfPlaceholder(str):
    """The `repr` of a placeholder, which the user's code may print but not format into a text.

    `f"run-{SEED!r}"` would give "run-SEED" in every trial. Python formats the result of `repr`
    there, and not the placeholder, so that result has to refuse as the placeholder does.
    """

    _placeholder: Placeholder

    def __new__(cls, placeholder: Placeholder) -> Self:
        text = super().__new__(cls, placeholder._as_written())
        text._placeholder = placeholder
        return text

    def __format__(self, format_spec: str) -> str:
        """Refuse `f"run-{SEED!r}"` in the user's code, and otherwise format as any string does.

        It is allowed within a `__repr__` or a `__str__`, so that a configuration with a placeholder
        can still be printed.
        """
        caller = sys._getframe(1)
        if _is_users_code(caller) and not _is_showing_an_object(caller):
            self._placeholder._refuse()
        return super().__format__(format_spec)

    def __reduce__(self) -> tuple[Any, ...]:
        """Be copied and pickled as plain text."""
        return str, (str(self),)


def _is_users_code(frame: FrameType) -> bool:
    """Say whether a frame runs neither this plugin nor a library, whose messages may use `!r`."""
    is_plugin = str(frame.f_globals.get("__name__")).startswith("pytest_claims.")
    return not is_plugin and not is_library_file(frame.f_code.co_filename)


def _is_showing_an_object(frame: FrameType) -> bool:
    """Say whether a frame runs within a `__repr__` or a `__str__`, such as a dataclass's."""
    stack = traceback.walk_stack(frame)
    return any(caller.f_code.co_name in ("__repr__", "__str__") for caller, _ in stack)


class SeedPlaceholder(Placeholder, _CheckedAsInt):
    """`SEED` stands for the trial's seed, anywhere in the arguments of `trial`.

    Use it where the experiment takes its seed under another name, or inside a configuration or a
    model. The keyword `seed` is then not passed. A type checker takes it for an int.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import SEED, Session, trial
    >>> def train(config):
    ...     return random.Random(config["random_state"]).gauss(0.9, 0.01)
    >>> accuracy = trial(train, config={"depth": 3, "random_state": SEED})
    >>> with Session() as session:
    ...     session.claim("The accuracy is above 85%.").greater(accuracy, 0.85).verdict
    'supported'
    """

    _advice = (
        "Pass SEED as it is, as in trial(train, run=SEED), and make the text or the number inside "
        'the experiment, as in name = f"run-{run}". For a file of the trial\'s own, pass '
        'FOLDER / "name". In a command, write {seed} in a plain string, and in OmegaConf "${seed}".'
    )

    def __init__(self) -> None:
        super().__init__("SEED")

    def __float__(self) -> float:
        """Raise ClaimError, unless it is pydantic that asks.

        pydantic calls this to validate an `int` field, as in `Config(seed=SEED)`. It is given a
        temporary number, so that the field passes. `lend_number` also arranges for SEED to be put
        back into the field when the validation ends, before the user's code can read it.
        """
        caller = sys._getframe(1)
        if not pydantic_fields.is_pydantic(caller):
            self._refuse()
        return float(pydantic_fields.lend_number(self, caller))


class BatchPlaceholder(Placeholder, _CheckedAsListOfInts):  # type: ignore[misc]
    """What `SEEDS(n)` returns: it stands for a list of n seeds."""

    _advice = "Pass it as it is, and work with the list of seeds inside the experiment."

    def __init__(self, size: int) -> None:
        super().__init__("SEEDS", size=size)

    def _as_written(self) -> str:
        return f"{self.name}({self.size})"


class FolderPlaceholder(Placeholder, _CheckedAsPath):
    """`FOLDER` stands for a new, empty folder of the trial's own, in the arguments of `trial`.

    The experiment gets a `Path`, and the folder is removed afterwards unless the trial fails. Keep
    checkpoints there, so that no trial can read another's. ``FOLDER / "name"`` stands for a path
    inside it. A type checker takes it for a Path.

    Examples
    --------
    >>> from pytest_claims import FOLDER, Session, trial
    >>> def train(seed, checkpoint):
    ...     is_fresh = not checkpoint.exists()
    ...     checkpoint.write_text("weights")
    ...     return is_fresh
    >>> starts_afresh = trial(train, checkpoint=FOLDER / "model.pt")
    >>> with Session() as session:
    ...     session.claim("No run resumes another.").usually(starts_afresh, share=0.5).verdict
    'supported'
    """

    _advice = (
        'For a path inside it, write FOLDER / "name". Make anything else from it inside the '
        "experiment. In a command, write {folder} in a plain string."
    )
    _class_for_pydantic = Path

    def __init__(self, below: tuple[str, ...] = ()) -> None:
        super().__init__("FOLDER", below)

    def _as_written(self) -> str:
        return " / ".join([self.name, *map(repr, self.below)])

    def __truediv__(self, part: str | os.PathLike[str]) -> "FolderPlaceholder":
        """Stand for a path inside the trial's folder.

        Parameters
        ----------
        part : str or path
            The name of a file or a folder in it. Nothing of that name is created.

        Returns
        -------
        Placeholder
            The placeholder for that path.

        Examples
        --------
        >>> from pytest_claims import FOLDER
        >>> FOLDER / "logs" / "loss.csv"
        FOLDER / 'logs' / 'loss.csv'
        """
        return FolderPlaceholder((*self.below, os.fspath(part)))


SEED = SeedPlaceholder()
"""Stands for the trial's seed in the arguments of `trial`, as in ``random_state=SEED``."""

FOLDER = FolderPlaceholder()
"""Stands for a new, empty folder of the trial's own, as in ``checkpoint=FOLDER / "model.pt"``."""


def SEEDS(count: int) -> BatchPlaceholder:
    """Stand for a list of seeds in the arguments of `trial`, so that one call runs a whole batch.

    Use it where many seeds at once are much cheaper than one at a time, as with `vmap` on a GPU.
    The experiment returns one result for each seed, in their order, and no seed's result may depend
    on the others in its batch.

    Parameters
    ----------
    count : int
        The number of seeds in each batch, from 1 to 10,000.

    Returns
    -------
    Placeholder
        The placeholder, which a type checker takes for a list of ints.

    Raises
    ------
    ClaimError
        If `count` is not such a number.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import SEEDS, Session, trial
    >>> def train_many(seeds):
    ...     return [random.Random(seed).gauss(0.9, 0.01) for seed in seeds]
    >>> accuracy = trial(train_many, seeds=SEEDS(32))
    >>> with Session() as session:
    ...     session.claim("The accuracy is above 85%.").greater(accuracy, 0.85).verdict
    'supported'
    """
    if isinstance(count, bool) or not isinstance(count, Integral) or count <= 0:
        raise ClaimError(f"SEEDS takes the size of a batch, as in SEEDS(32), not {count!r}.")
    if count > MAX_IN_A_BATCH:
        raise ClaimError(f"A batch may have at most {MAX_IN_A_BATCH:,} seeds, not {count:,}.")
    return BatchPlaceholder(int(count))


def filled_copy(value: Any, fill: Callable[[Placeholder], object]) -> Any:
    """Return a deep copy that has the result of `fill` in the place of each placeholder.

    If the value itself is a module or a bare `object()`, it is returned uncopied.
    """
    # A bare object() is a sentinel, known only by its identity, and a module can't be copied.
    if type(value) is object or inspect.ismodule(value):
        return value
    # deepcopy hands its memo to each `Placeholder.__deepcopy__`, which finds `fill` in there.
    memo: dict[int, Any] = {_MEMO_KEY_OF_FILL: fill}
    copied = copy.deepcopy(value, memo)
    # OmegaConf's nodes copy themselves without copying their values, so placeholders in them are
    # still unfilled. deepcopy has put each copy that it made into the memo, including those nodes.
    all_copies = memo.values()
    omegaconf_nodes.fill_nodes(all_copies, Placeholder, fill)
    return copied
