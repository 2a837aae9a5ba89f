"""Carrying an exception from a child to its parent, so that pytest shows it as if it were local.

Pickle alone won't do. It drops the traceback and the cause, and many exceptions can't be pickled
or unpickled at all, such as that of `pytest.skip`.

So the child describes the exception in plain values. The parent uses the pickle if it works, and
otherwise makes an exception of a look-alike class. For the traceback it makes real frames, which
have the right files, lines and arguments. They have no other local variables, and each argument is
only its `repr`.
"""

import ast
import pickle
import reprlib
import sys
import traceback
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple, Self

# How far a chain of causes and contexts is followed. Some limit is needed, as one may be circular.
_MAX_CHAIN_LENGTH = 8

_PLAIN_TYPES = (str, int, bool, type(None))


class _ClassName(NamedTuple):
    """Names a class in a way that another process understands."""

    module: str
    name: str


class _Repr(str):
    """Stands for a value of which only the `repr` was sent. It is shown without quotes."""

    __repr__ = str.__str__


class _SentFrame(NamedTuple):
    """All that pytest shows of one frame of a traceback."""

    file: str
    function_name: str
    first_line: int  # of the function
    line: int  # the one that was running
    argument_reprs: dict[str, str]
    is_hidden: bool  # whether pytest leaves it out

    @classmethod
    def from_frame(cls, frame: FrameType, line: int) -> Self:
        """Describe a frame that was running this line. The plugin's own frames are hidden."""
        code = frame.f_code
        variables = frame.f_locals
        argument_reprs = _argument_reprs(code, variables)
        is_of_plugin = str(frame.f_globals.get("__name__")).startswith("pytest_claims.")
        return cls(
            file=code.co_filename,
            function_name=code.co_name,
            first_line=code.co_firstlineno,
            line=line or 1,  # Python may know no line number.
            argument_reprs=argument_reprs,
            is_hidden=variables.get("__tracebackhide__") is True or is_of_plugin,
        )

    def rebuild(self) -> FrameType:
        """Make a real frame with the same file, name, line and arguments.

        Python has no constructor for frames: only a call makes one. So this defines a stub, a
        function that seems to stand at that file and line and that only returns its own frame, and
        calls it.
        """
        stub_globals: dict[str, Any] = {"__frame__": sys._getframe}
        exec(compile(self._stub_definition(), self.file, "exec"), stub_globals)
        stub = stub_globals.pop("function")
        # The real name may be one that `def` does not allow, such as "<lambda>", so it is set now.
        name = self.function_name
        stub.__code__ = stub.__code__.replace(co_name=name, co_qualname=name)
        arguments = [_Repr(text) for text in self.argument_reprs.values()]
        frame: FrameType = stub(*arguments)
        return frame

    def _stub_definition(self) -> ast.Module:
        """Return the syntax tree of a function that returns its own frame, such as this one:

            def function(seed, rate): __tracebackhide__ = False; return __frame__()

        `__frame__` will be `sys._getframe`. The line numbers in the tree are overwritten, so that
        the `def` seems to stand on `first_line`, and all of the body on `line`.
        """
        parameters = ", ".join(self.argument_reprs)
        body = f"__tracebackhide__ = {self.is_hidden}; return __frame__()"
        tree = ast.parse(f"def function({parameters}): {body}")
        definition = tree.body[0]
        for node in ast.walk(tree):
            line = self.first_line if node is definition else self.line
            # A column of -1 means that it is unknown, so no part of the line is underlined.
            vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
        return tree


def _argument_reprs(code: CodeType, variables: Mapping[str, Any]) -> dict[str, str]:
    """Return a short `repr` of each named argument among a function's local variables."""
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {
        name: reprlib.repr(variables[name])
        for name in parameters
        # A comprehension has a hidden parameter ".0", which a rebuilt frame could not declare.
        if name in variables and name.isidentifier()
    }


@dataclass(frozen=True)
class SentError:
    """A description of an exception, which can always be pickled."""

    pickled: bytes  # the exception itself, or nothing if it can't be pickled
    classes: list[_ClassName]  # its class, and then that one's bases
    text: str
    plain_attributes: dict[str, Any]  # those of its attributes that have one of `_PLAIN_TYPES`
    notes: list[str]
    frames: list[_SentFrame]  # from the outermost on
    cause: "SentError | None"
    context: "SentError | None"

    @classmethod
    def from_exception(cls, error: BaseException, links_left: int = _MAX_CHAIN_LENGTH) -> Self:
        """In the child: describe an exception, with the exceptions that led to it.

        Its *cause* is the `other` in `raise error from other`. Its *context* is the exception that
        was being handled when it was raised. Those may have their own, up to `links_left` steps
        back.
        """
        text, pickled = _text_and_pickle(error)
        cause = context = None
        if links_left > 0 and error.__cause__:
            cause = cls.from_exception(error.__cause__, links_left - 1)
        if links_left > 0 and not error.__suppress_context__ and error.__context__:
            context = cls.from_exception(error.__context__, links_left - 1)

        attributes = vars(error).items()
        frames = traceback.walk_tb(error.__traceback__)
        return cls(
            pickled=pickled,
            classes=[_ClassName(base.__module__, base.__name__) for base in type(error).__mro__],
            text=text,
            plain_attributes={name: value for name, value in attributes if _is_plain(value)},
            notes=[str(note) for note in getattr(error, "__notes__", ())],
            frames=[_SentFrame.from_frame(frame, line) for frame, line in frames],
            cause=cause,
            context=context,
        )

    def rebuild(self) -> BaseException:
        """In the parent: make an exception with the same text, notes, causes and traceback."""
        error = self._most_faithful_exception()
        error.__notes__ = self.notes
        error.__context__ = self.context.rebuild() if self.context else None
        # Any assignment to `__cause__`, even of None, makes tracebacks leave out the context.
        if self.cause:
            error.__cause__ = self.cause.rebuild()
        # An unpickled error may have a traceback already, as Dask makes pickles keep them. It is
        # replaced, so that all errors are shown alike.
        error.__traceback__ = self._rebuild_traceback()
        return error

    def _most_faithful_exception(self) -> BaseException:
        """Return the unpickled exception if its text is still the original's, or else a look-alike.

        The search always succeeds, since a look-alike is made to have that text.
        """
        with_same_text = filter(self._has_same_text, self._possible_exceptions())
        error: BaseException = next(with_same_text)
        return error

    def _rebuild_traceback(self) -> TracebackType | None:
        """Link the rebuilt frames into a traceback, from the innermost outwards."""
        rebuilt = None
        for sent_frame in reversed(self.frames):
            frame = sent_frame.rebuild()
            rebuilt = TracebackType(rebuilt, frame, frame.f_lasti, sent_frame.line)
        return rebuilt

    def _possible_exceptions(self) -> Iterator[Any]:
        """Yield the objects that could serve as the exception, the closest to the original first.

        1. The exception itself, if it unpickles.
        2. A look-alike that derives from the exception's class, if this process has that class.
        3. The same for each base of that class, up to `BaseException`, which always works.

        An object that can't be made is skipped.
        """
        with suppress(Exception):  # Unpickling runs the class's own code, which may raise anything.
            yield pickle.loads(self.pickled)
        known_classes = _exception_classes()
        for class_name in self.classes:
            if class_name in known_classes:
                with suppress(Exception):  # Not every class can be subclassed.
                    yield self._look_alike(known_classes[class_name])

    def _look_alike(self, base: type[BaseException]) -> BaseException:
        """Make an exception that prints as the original did, and that `except base:` catches.

        Its class is a new subclass of `base`, with the name and the module of the original's class.
        """
        original_class = self.classes[0]
        members = {"__module__": original_class.module, "__str__": lambda _: self.text}
        subclass: Any = type(original_class.name, (base,), members)
        # `__init__` is not called, since it is unknown which arguments that takes.
        error: BaseException = base.__new__(subclass)
        error.args = (self.text,)
        vars(error).update(self.plain_attributes)
        return error

    def _has_same_text(self, rebuilt: object) -> bool:
        """Say whether this is an exception with the original's text. Unpickling can garble it."""
        return isinstance(rebuilt, BaseException) and str(rebuilt) == self.text


def _text_and_pickle(error: BaseException) -> tuple[str, bytes]:
    """Return an exception's text and its pickle, which is b"" if it can't be made."""
    try:
        text = str(error)
    except Exception:  # Its own `__str__` is broken, so the name of its class has to do.
        return type(error).__name__, b""
    try:
        return text, pickle.dumps(error)
    except Exception:
        return text, b""


def _is_plain(value: object) -> bool:
    return type(value) in _PLAIN_TYPES


def _exception_classes() -> dict[_ClassName, type[BaseException]]:
    """Return every exception class that this process has defined, by its name."""
    classes_by_name = {}
    unvisited = deque([BaseException])
    while unvisited:
        cls = unvisited.popleft()
        classes_by_name[_ClassName(cls.__module__, cls.__name__)] = cls
        # `cls.__subclasses__()` would call any method of that name that the class itself defines.
        unvisited.extend(type.__subclasses__(cls))
    return classes_by_name
