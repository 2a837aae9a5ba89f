"""Pickling for a new interpreter, which imports the project for itself but no test file.

A value is sent in one of two ways:

- *By name*, if a module of the project or a library holds it. The new interpreter imports that
  module and uses its own object, so all that shared the object here still share it there. The
  pickle holds only an *address*: a global and the way to one of its parts, as in `model.CONFIG.lr`.
- *By value*, as a copy, otherwise. A test file is never imported again, since that could run
  anything, so its functions and classes are sent with their code. They are put into a *stand-in*,
  which is an empty module of the test file's name.

cloudpickle does most of the work. But it would copy each object that is not a function or a class,
even a module's global, and it can't send mocks or locks. `_Pickler` changes that.

What holds a generator, a connection or the like can't be sent at all.
"""

import functools
import io
import math
import pickle
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from pytest_claims.trials.backends.pickling import reducers
from pytest_claims.trials.backends.pickling.addresses import Address
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name
from pytest_claims.trials.fingerprints.project import module_file
from pytest_claims.trials.patches.mocks import reduce_mock

# A larger global is not sent, and is as the new interpreter's import makes it. 16 MB is a
# judgement: it takes in any settings, and leaves out data sets, which are slow to pickle.
MAX_BYTES_OF_A_GLOBAL = 16 * 2**20

_CACHED_FUNCTION_CLASS = type(functools.cache(len))


class TooLarge(Exception):
    """A pickle has grown beyond the limit that was set for it."""


class Pickling:
    """Pickles values for one other process, and knows what to send by name and what by value.

    `patch_value_ids` and `originals` start empty. `sent_patches.register_patches` fills them in
    before any patch is pickled.

    Attributes:
        modules_by_value: The modules that the other process can't import: the test files that are
            given, and always `__main__`, which is another program there.
        addresses: The address of each object to send by name, under the object's `id`.
        globals_sent_by_name: An output. Whenever an address is pickled, its global is added here,
            so that the caller can make sure that the global is the same in the other process.
        patch_value_ids: The `id` of each value that a patch has put in place.
        originals: The classes and C functions that patches have replaced, each under the name that
            it had. If a patch has replaced `time.time`, this holds the real function. It is sent
            as that name, which still means the real one when the other process unpickles it.
    """

    def __init__(
        self, modules_by_value: Collection[str] = (), addresses: Mapping[int, Address] | None = None
    ) -> None:
        self.modules_by_value = {*modules_by_value, "__main__"}
        self.addresses = addresses or {}
        self.globals_sent_by_name: set[GlobalName] = set()
        self.patch_value_ids: set[int] = set()
        self.originals: dict[GlobalName, Any] = {}

    @property
    def files_by_value(self) -> dict[str, str | None]:
        """The file of each module that is sent by value, as `stand_ins_for` takes them."""
        return {name: module_file(name) for name in self.modules_by_value}

    def dumps(
        self, value: object, *, use_addresses: bool = True, max_bytes: float = math.inf
    ) -> bytes:
        """Pickle one value, as `dump_each` does."""
        return self.dump_each([value], use_addresses=use_addresses, max_bytes=max_bytes)

    def dump_each(
        self, values: Iterable[object], *, use_addresses: bool = True, max_bytes: float = math.inf
    ) -> bytes:
        """Pickle values so that `load_each` can read them one by one, and they still share parts.

        Without `use_addresses`, an object is copied even if a module holds it. Beyond `max_bytes`,
        this raises `TooLarge`.
        """
        buffer = _BoundedBuffer(max_bytes)
        with _registered_by_value(self.modules_by_value):
            pickler = _Pickler(buffer, self, use_addresses=use_addresses)
            for value in values:
                pickler.dump(value)
                # Each value is followed by the functions and classes that have been sent by value
                # so far, which `load_each` puts into the stand-ins.
                pickler.dump(dict(pickler.definitions))
        return buffer.getvalue()

    def load_here(self, pickled: bytes, stand_ins: Mapping[str, ModuleType]) -> list[Any]:
        """Unpickle copies of values in the process that has pickled them.

        This serves to test that a pickle loads, and to give a repeat its own copy of an experiment.
        The patches are in force here, so looking up an original's name would find the patch. Such
        values are taken from `originals` instead.
        """
        return list(load_each(pickled, stand_ins, known_globals=self.originals))


def load_each(
    pickled: bytes,
    stand_ins: Mapping[str, ModuleType],
    known_globals: Mapping[GlobalName, Any] | None = None,
) -> Iterator[Any]:
    """Unpickle and yield the values of `Pickling.dump_each`, each only when it is asked for.

    A function or class that came by value is also put in its stand-in module, where a
    `multiprocessing.Pool` of the experiment would look for it. `known_globals` are used in place
    of looking their names up.
    """
    stream = io.BytesIO(pickled)
    unpickler = _Unpickler(stream, known_globals or {})
    while stream.tell() < len(pickled):
        value = unpickler.load()
        definitions = unpickler.load()
        for (module, name), definition in definitions.items():
            setattr(stand_ins[module], name, definition)
        yield value


def stand_ins_for(files: Mapping[str, str | None]) -> dict[str, ModuleType]:
    """Make an empty module for each of these names, with its file if it has one."""
    stand_ins = {name: ModuleType(name) for name in files}
    for name, file in files.items():
        if file:
            stand_ins[name].__file__ = file
    return stand_ins


@contextmanager
def _registered_by_value(modules: set[str]) -> Iterator[None]:
    """Have cloudpickle send these modules' functions and classes by value during a `with` block."""
    with ExitStack() as undo:
        for name in modules - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _BoundedBuffer(io.BytesIO):
    """A buffer that raises `TooLarge` as soon as it is given more than `max_bytes` in all."""

    def __init__(self, max_bytes: float) -> None:
        super().__init__()
        self._bytes_left = max_bytes

    def write(self, data: Any) -> int:
        self._bytes_left -= memoryview(data).nbytes
        if self._bytes_left < 0:
            raise TooLarge("it is too large")
        return super().write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle's pickler, changed to send addresses, mocks, locks and patches.

    pickle calls `persistent_id` and `reducer_override` for the objects that it meets.
    """

    def __init__(self, file: io.BytesIO, pickling: Pickling, *, use_addresses: bool) -> None:
        super().__init__(file)
        # The top-level functions and classes that have been sent by value so far.
        self.definitions: dict[GlobalName, Any] = {}
        self._pickling = pickling
        # What is sent for each variable of a closure, by the `id` of the cell that holds it.
        self._closure_cells_by_id: dict[int, reducers.SentCell] = {}
        # Both map an object's `id` to the name to send for it. Without `use_addresses` they stay
        # empty, so that `persistent_id` replaces nothing.
        self._addresses: Mapping[int, Address] = {}
        self._names_of_originals: dict[int, GlobalName] = {}
        if use_addresses:
            self._addresses = pickling.addresses
            for name, original in pickling.originals.items():
                self._names_of_originals[id(original)] = name

    def persistent_id(self, value: Any) -> Address | None:
        """Return the address to send in a value's place, or None to pickle the value itself.

        The address's global is also added to `globals_sent_by_name`, unless the value is an
        original that a patch has replaced. That global holds the patch here, so it is not expected
        to be the same in the other process.
        """
        if id(value) in self._names_of_originals:
            return Address(self._names_of_originals[id(value)])
        address = self._addresses.get(id(value))
        if address is not None:
            self._pickling.globals_sent_by_name.add(address.global_name)
        return address

    def reducer_override(self, value: Any) -> Any:
        """Return how to rebuild a value, as `__reduce__` would.

        NotImplemented, which cloudpickle's method may return, leaves the value to pickle.
        """
        reduction = reduce_mock(value) or reducers.reduce_lock(value)
        if reduction:
            return reduction
        if self._is_module_made_by_a_patch(value):
            return reducers.reduce_stub_module(value)
        if isinstance(value, CodeType):
            return reducers.reduce_code(value)  # cloudpickle would drop its file name.
        if callable(value):
            return self._reduce_callable(value)
        return super().reducer_override(value)

    def _reduce_callable(self, value: Any) -> Any:
        """Return how to rebuild a function, a class or another callable.

        One that a test file defines at its top level is also added to `definitions`.
        """
        global_name = self._true_name(value)
        if global_name:
            self._note_definition(global_name, value)
        if self._is_unimportable_cached_function(value, global_name):
            # pickle would send only its name. This sends its code, with an empty cache.
            return reducers.reduce_cached_function(value)
        if isinstance(value, FunctionType) and not global_name:
            return self._reduce_nameless_function(value)
        return self._reduce_with_cloudpickle(value)

    def _is_unimportable_cached_function(self, value: Any, global_name: GlobalName | None) -> bool:
        """Say whether a value is under `functools.cache`, and the other process can't import it."""
        if not isinstance(value, _CACHED_FUNCTION_CLASS):
            return False
        return value.__module__ in self._pickling.modules_by_value or not global_name

    def _reduce_with_cloudpickle(self, value: Any) -> Any:
        """Return cloudpickle's way to rebuild a callable. A class sent by value is built anew."""
        reduction = super().reducer_override(value)
        if _sends_class_by_value(value, reduction):
            # In `load_here`, cloudpickle would recognise the original class, and overwrite its
            # members with copies. This makes it build a new class instead.
            return reducers.as_separate_class(reduction)
        return reduction

    def _note_definition(self, global_name: GlobalName, value: Any) -> None:
        """Add a callable to `definitions` if it is at the top level of a module sent by value."""
        module, dotted_name = global_name
        if module in self._pickling.modules_by_value and "." not in dotted_name:
            self.definitions[global_name] = value

    def _true_name(self, value: Any) -> GlobalName | None:
        """Return the `(module, name)` by which the other process finds a callable, or else None.

        A patch can seem to have such a name. If `billing.ask` is patched with a function `fake`
        under `functools.wraps(billing.ask)`, then `fake` calls itself `billing.ask`, and is found
        there. But the other process has the original there. So a patch's name counts only if its
        source code has the same name.
        """
        global_name = importable_name(value)
        if self._is_patch(value) and isinstance(value, FunctionType):
            module_in_source = value.__globals__.get("__name__", "")
            name_in_source: GlobalName = (module_in_source, value.__code__.co_qualname)
            if global_name != name_in_source:
                return None
        return global_name

    def _reduce_nameless_function(self, function: FunctionType) -> Any:
        """Return how to rebuild a function that can't be imported, such as a lambda.

        Its code is always sent. If the other process can import the function's module, the function
        uses that module's real globals there. Otherwise, as for a test file, cloudpickle gives it a
        copy of the globals that it reads. A patch under `functools.wraps` counts as nameless too,
        since the name that it has taken is the original's.
        """
        module = function.__globals__.get("__name__") or ""
        module_globals = getattr(sys.modules.get(module), "__dict__", None)
        is_of_a_loaded_module = module_globals is function.__globals__
        if is_of_a_loaded_module and module not in self._pickling.modules_by_value:
            cells = self._sent_cells_of(function)
            return reducers.reduce_function_in_module(function, module, cells)
        if self._is_patch(function):
            # `reducer_override` could send that name. This method of cloudpickle always sends code.
            return self._dynamic_function_reduce(function)
        return super().reducer_override(function)

    def _sent_cells_of(self, function: FunctionType) -> list[reducers.SentCell]:
        """Return what to send for each variable that a function closes over."""
        # Two closures that share a variable get the same `SentCell`, and so still share it.
        return [
            self._closure_cells_by_id.setdefault(id(cell), reducers.SentCell(cell))
            for cell in function.__closure__ or ()
        ]

    def _is_module_made_by_a_patch(self, value: Any) -> bool:
        """Say whether a patch's value is a module made by hand, which has no spec to import by."""
        return self._is_patch(value) and type(value) is ModuleType and value.__spec__ is None

    def _is_patch(self, value: Any) -> bool:
        """Say whether a patch has put this very value in place."""
        return id(value) in self._pickling.patch_value_ids


def _sends_class_by_value(value: Any, reduction: Any) -> bool:
    """Say whether a value is a class whose reduction by cloudpickle holds its members."""
    # The members are the third item, after the function to call and its arguments.
    return isinstance(value, type) and isinstance(reduction, tuple) and len(reduction) > 2


class _Unpickler(pickle.Unpickler):
    """An unpickler that looks up the objects for which `_Pickler` has sent an address."""

    def __init__(self, file: io.BytesIO, known_globals: Mapping[GlobalName, Any]) -> None:
        super().__init__(file)
        self._known_globals = known_globals

    def persistent_load(self, address: Address) -> Any:
        """Return this process's own object for an address, from `known_globals` if it is there."""
        if address.global_name in self._known_globals:
            # These globals hold a patch, so no address with steps starts from one of them.
            return self._known_globals[address.global_name]
        return address.look_up()
