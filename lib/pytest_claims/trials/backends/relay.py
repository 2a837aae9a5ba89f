"""Making a child's exceptions, prints, logs, warnings and coverage appear in its parent.

Each kind of message has `deliver`, which the parent calls.
"""

import ast
import logging
import os
import pickle
import reprlib
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import FrameType, TracebackType
from typing import Any, NamedTuple, Self

_COVERAGE_OPTIONS = ("branch", "source", "source_pkgs", "include", "omit")


class _TracebackEntry(NamedTuple):
    """What pytest shows of one frame of a traceback."""

    file: str
    name: str
    first_line: int
    line: int
    arguments: dict[str, str]
    is_hidden: bool

    @classmethod
    def of(cls, frame: FrameType, line: int) -> Self:
        code, known = frame.f_code, frame.f_locals
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        shown = {n: reprlib.repr(known[n]) for n in names if n in known and n.isidentifier()}
        is_hidden = known.get("__tracebackhide__") is True or _is_ours(frame)
        return cls(code.co_filename, code.co_name, code.co_firstlineno, line or 1, shown, is_hidden)

    def rebuilt(self) -> FrameType:
        """A real frame with the same file, name, line and arguments."""
        body = f"__tracebackhide__ = {self.is_hidden}; return __frame__()"
        tree = ast.parse(f"def function({', '.join(self.arguments)}): {body}")
        for node in ast.walk(tree):
            line = self.first_line if node is tree.body[0] else self.line
            vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
        known: dict[str, Any] = {"__frame__": sys._getframe}
        exec(compile(tree, self.file, "exec"), known)
        function = known.pop("function")
        function.__code__ = function.__code__.replace(co_name=self.name, co_qualname=self.name)
        frame: FrameType = function(*map(_Shown, self.arguments.values()))
        return frame


class _Shown(str):
    """Stands for a value, of which only the `repr` was sent."""

    __repr__ = str.__str__


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("pytest_claims.")


@dataclass(frozen=True)
class SentError:
    """An exception in a form that always pickles. Many don't, such as that of `pytest.skip`."""

    pickled: bytes
    kinds: list[tuple[str, str]]  # the modules and names of its class and of that one's bases
    text: str
    attributes: dict[str, Any]  # the plain ones
    notes: list[str]
    frames: list[_TracebackEntry]
    cause: "SentError | None"
    context: "SentError | None"

    @classmethod
    def of(cls, error: BaseException, depth: int = 8) -> Self:
        pickled, text = b"", type(error).__name__
        with suppress(Exception):
            text = str(error)
            pickled = pickle.dumps(error)
        context = None if error.__suppress_context__ else error.__context__
        return cls(
            pickled,
            [(kind.__module__, kind.__name__) for kind in type(error).__mro__],
            text,
            {n: v for n, v in vars(error).items() if type(v) in (str, int, bool, type(None))},
            list(map(str, getattr(error, "__notes__", ()))),
            [_TracebackEntry.of(*entry) for entry in traceback.walk_tb(error.__traceback__)],
            *(cls.of(e, depth - 1) if e and depth else None for e in (error.__cause__, context)),
        )

    def rebuilt(self) -> BaseException:
        error: BaseException = next(filter(self._is_like, self._candidates()))
        error.__notes__, error.__traceback__ = self.notes, None  # Dask teaches pickle to keep one
        error.__context__ = self.context.rebuilt() if self.context else None
        if self.cause:
            error.__cause__ = self.cause.rebuilt()
        for sent in reversed(self.frames):
            frame = sent.rebuilt()
            error.__traceback__ = TracebackType(
                error.__traceback__, frame, frame.f_lasti, sent.line
            )
        return error

    def _candidates(self) -> Iterator[Any]:
        """The exception itself if it unpickles, or else one of a subclass of the same name."""
        with suppress(Exception):
            yield pickle.loads(self.pickled)
        known = [BaseException]
        for kind in known:  # grows as subclasses turn up
            known += type.__subclasses__(kind)
        by_name = {(kind.__module__, kind.__name__): kind for kind in known}
        (module, name), members = self.kinds[0], {"__str__": lambda _: self.text}
        for base in filter(None, map(by_name.get, self.kinds)):
            with suppress(Exception):  # not every class can be subclassed
                error: Any = base.__new__(type(name, (base,), {"__module__": module, **members}))
                error.args = (self.text,)
                vars(error).update(self.attributes)
                yield error

    def _is_like(self, error: object) -> bool:
        return isinstance(error, BaseException) and str(error) == self.text


class Printed(NamedTuple):
    """Text written to `sys.stdout` or `sys.stderr`."""

    stream: str
    text: str

    def deliver(self) -> None:
        print(self.text, end="", file=getattr(sys, self.stream), flush=True)


class Logged(NamedTuple):
    """A log record that has reached the root logger, whose handlers include pytest's."""

    fields: dict[str, Any]

    def deliver(self) -> None:
        logging.root.callHandlers(logging.makeLogRecord(self.fields))


class Warned(NamedTuple):
    """A warning that the child's filters have let through."""

    warning: SentError
    file: str
    line: int

    def deliver(self) -> None:
        warning: Any = self.warning.rebuilt()
        try:
            warnings.warn_explicit(warning, type(warning), self.file, self.line)
        except Warning:  # the experiment has a filter of its own, by which it is no error
            warnings.showwarning(warning, type(warning), self.file, self.line)


class Covered(NamedTuple):
    """The lines that the child has run so far, as coverage.py's data."""

    data: bytes

    def deliver(self) -> None:
        coverage = import_module("coverage")
        (theirs := coverage.CoverageData(no_disk=True)).loads(self.data)
        current = coverage.Coverage.current()
        # The child's paths are absolute, and a report would not find them among relative ones.
        is_relative = current.get_option("run:relative_files")
        map_path = coverage.files.relative_filename if is_relative else None
        with warnings.catch_warnings(action="ignore"):
            current.get_data().update(theirs, map_path)


Message = Printed | Logged | Warned | Covered


def coverage_options() -> dict[str, Any] | None:
    """If coverage.py is measuring this process, what a child has to measure."""
    current = (coverage := sys.modules.get("coverage")) and coverage.Coverage.current()
    return {n: current.get_option(f"run:{n}") for n in _COVERAGE_OPTIONS} if current else None


def measure_coverage(options: dict[str, Any]) -> Callable[[], Covered]:
    """In the child. Gives the function that reports what has been covered."""
    measured = import_module("coverage").Coverage(data_file=None, config_file=False, **options)
    unwanted = ["no-data-collected", "module-not-imported", "module-not-measured"]
    measured.set_option("run:disable_warnings", unwanted)
    measured.start()
    return lambda: Covered(measured.get_data().dumps())


def redirect_output(send: Callable[[Message], None], logs: bool) -> None:
    """In the child. A process that the experiment forks can't send, and writes as usual."""
    child, show = os.getpid(), warnings.showwarning

    class Stream:
        """Stands in for a standard stream."""

        def __init__(self, name: str) -> None:
            self._name, self._real = name, getattr(sys, name)

        def write(self, text: str) -> int:
            if os.getpid() != child or not isinstance(text, str):
                return int(self._real.write(text) or 0)
            send(Printed(self._name, str(text)))
            return len(text)

        def __getattr__(self, name: str) -> Any:
            return getattr(self._real, name)

    class Handler(logging.Handler):
        """Stands in for the root logger's handlers."""

        def emit(self, record: logging.LogRecord) -> None:
            if os.getpid() == child:
                plain = {n: v for n, v in vars(record).items() if type(v) in (str, int, float)}
                send(Logged(plain | {"msg": self.format(record), "args": None, "exc_text": None}))

    def send_warning(warning: Any, kind: Any, file: str, line: int, *more: Any) -> None:
        if os.getpid() != child:
            return show(warning, kind, file, line, *more)
        whole = warning if isinstance(warning, Warning) else kind(warning)
        return send(Warned(SentError.of(whole), file, line))

    sys.stdout, sys.stderr = Stream("stdout"), Stream("stderr")
    setattr(warnings, "showwarning", send_warning)  # noqa: B010
    if logs:
        logging.root.handlers = [Handler()]
