"""Making a child's prints, logs, warnings and coverage appear in its parent.

pytest captures these in the claim's process, for its report and for fixtures such as `capsys` and
`caplog`. What a child wrote to its own copy of that machinery would be lost.

So the child replaces `sys.stdout`, `sys.stderr`, the root logger's handlers and
`warnings.showwarning` with stand-ins, which send each piece of output as a `Message`. The parent
calls the message's `deliver`, which does there what the child was about to do.

What C code writes, and the output of a process that the experiment starts, is not relayed. It goes
to the file descriptors that the child has inherited.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from pytest_claims.trials.backends.children.sent_error import SentError

# The options of coverage.py that say what to measure.
_COVERAGE_OPTIONS = ("branch", "source", "source_pkgs", "include", "omit")


class Printed(NamedTuple):
    """Text that the child has written to a standard stream."""

    stream_name: str  # "stdout" or "stderr"
    text: str

    def deliver(self) -> None:
        """In the parent: write the text to the same stream."""
        print(self.text, end="", file=getattr(sys, self.stream_name), flush=True)


class Logged(NamedTuple):
    """A log record that has reached the child's root logger."""

    record_attributes: dict[str, Any]

    def deliver(self) -> None:
        """In the parent: hand the record to the root logger's handlers, which include pytest's."""
        logging.root.callHandlers(logging.makeLogRecord(self.record_attributes))


class Warned(NamedTuple):
    """A warning that the child's filters have let through."""

    warning: SentError  # a picklable description, from which `rebuild` makes the warning again
    file: str
    line: int

    def deliver(self) -> None:
        """In the parent: issue the warning again, for the filters here to hide or record."""
        warning: Any = self.warning.rebuild()
        try:
            warnings.warn_explicit(warning, type(warning), self.file, self.line)
        except Warning:
            # A filter here, such as `-W error`, has turned the warning into an exception. The child
            # has the same filter, and yet raised nothing. So the experiment must have allowed this
            # warning with a filter of its own. Respect that, and only show the warning.
            warnings.showwarning(warning, type(warning), self.file, self.line)


class Covered(NamedTuple):
    """The lines that the child has run so far, in coverage.py's own format."""

    data: bytes

    def deliver(self) -> None:
        """In the parent: add the lines to the coverage that is being measured."""
        coverage = import_module("coverage")
        childs_data = coverage.CoverageData(no_disk=True)
        childs_data.loads(self.data)
        measurement = coverage.Coverage.current()
        # The child's paths are absolute. If the parent records relative paths, the child's have to
        # be converted, or a report would not match them with the parent's files.
        uses_relative_paths = measurement.get_option("run:relative_files")
        convert_path = coverage.files.relative_filename if uses_relative_paths else None
        # `get_data` can warn, as when the parent itself has run no measured code yet.
        with warnings.catch_warnings(action="ignore"):
            measurement.get_data().update(childs_data, convert_path)


Message = Printed | Logged | Warned | Covered


def coverage_options() -> dict[str, Any] | None:
    """Return the options with which coverage.py is measuring this process, or None if it is not."""
    coverage = sys.modules.get("coverage")
    measurement = coverage.Coverage.current() if coverage else None
    if not measurement:
        return None
    return {name: measurement.get_option(f"run:{name}") for name in _COVERAGE_OPTIONS}


class CoverageMeter:
    """Measures a child's coverage in memory, from the moment at which it is made."""

    def __init__(self, options: dict[str, Any]) -> None:
        """`options` are what `coverage_options` has returned in the parent."""
        coverage = import_module("coverage")
        self._measurement = coverage.Coverage(data_file=None, config_file=False, **options)
        # One experiment may well run none of the code that is measured.
        unwanted = ["no-data-collected", "module-not-imported", "module-not-measured"]
        self._measurement.set_option("run:disable_warnings", unwanted)
        self._measurement.start()

    def covered_so_far(self) -> Covered:
        """Return the message that reports all the lines that have run."""
        return Covered(self._measurement.get_data().dumps())


def redirect_output(send: Callable[[Message], None], *, sends_logs: bool) -> None:
    """In the child: pass all later prints and warnings to `send`.

    Log records are passed too if `sends_logs`, which says that the parent has handlers for them.
    """
    channel = _Channel(send)
    sys.stdout = _RelayedStream("stdout", channel)
    sys.stderr = _RelayedStream("stderr", channel)
    _relay_warnings(channel)
    if sends_logs:
        logging.root.handlers = [_RelayingHandler(channel)]


class _Channel:
    """The child's way of sending messages to its parent.

    A trial may fork, as a DataLoader does. Such a fork inherits this object, but is cut off from
    the pipe to the parent. So ask `can_send` before calling `send`.
    """

    def __init__(self, send: Callable[[Message], None]) -> None:
        self.send = send
        self._child_pid = os.getpid()

    def can_send(self) -> bool:
        """Say whether this process is the child itself, and not a fork that a trial has made."""
        return os.getpid() == self._child_pid


class _RelayedStream:
    """Stands in for `sys.stdout` or `sys.stderr`, and sends what is written to the parent."""

    def __init__(self, stream_name: str, channel: _Channel) -> None:
        self._stream_name = stream_name
        self._real_stream = getattr(sys, stream_name)
        self._channel = channel

    def write(self, text: str) -> int:
        """Send text to the parent, and return its length.

        Two things go to the real stream instead: the output of a trial's own fork, which can't
        send, and anything that is not a string, such as bytes, which the real stream may accept or
        reject.
        """
        if self._channel.can_send() and isinstance(text, str):
            plain_text = str(text)  # A subclass of `str` might not be picklable.
            self._channel.send(Printed(self._stream_name, plain_text))
            return len(text)
        length = self._real_stream.write(text)
        return int(length or 0)  # Some replacements for `sys.stdout` return None.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_stream, name)


class _RelayingHandler(logging.Handler):
    """Stands in for the root logger's handlers, and sends each record to the parent."""

    def __init__(self, channel: _Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        """Send a record to the parent, with its message already formatted.

        In a fork that the experiment has made, the record is dropped, since that fork can't send.
        """
        if not self._channel.can_send():
            return
        # Only strings and numbers are sent, since other attributes might not be picklable.
        attributes: dict[str, Any] = {
            name: value for name, value in vars(record).items() if type(value) in (str, int, float)
        }
        # `format` fills the arguments into the message, and appends any traceback. `args` and
        # `exc_text` are cleared so that the parent does not do either a second time.
        attributes.update(msg=self.format(record), args=None, exc_text=None)
        self._channel.send(Logged(attributes))


def _relay_warnings(channel: _Channel) -> None:
    """Replace `warnings.showwarning` by a function that sends each warning to the parent."""
    real_showwarning = warnings.showwarning

    def send_warning(
        message: Any, category: Any, file: str, line: int, *stream_and_source_line: Any
    ) -> None:
        """Send a warning to the parent. A trial's own fork can't send, and shows it as usual.

        `message` is either the warning itself, or its text, with the warning's class in `category`.
        """
        if channel.can_send():
            warning = message if isinstance(message, Warning) else category(message)
            channel.send(Warned(SentError.from_exception(warning), file, line))
        else:
            real_showwarning(message, category, file, line, *stream_and_source_line)

    warnings.showwarning = send_warning  # type: ignore[assignment]
