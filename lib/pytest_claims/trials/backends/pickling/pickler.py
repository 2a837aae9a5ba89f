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

    Attributes:
        modules_by_value: The modules that the other process can't import: the test files that are
            given, and always `__main__`, which is another program there.
        addresses: The address of each object to send by name, under the object's `id`.
        globals_sent_by_name: The globals whose addresses have been pickled so far. The caller has
            to make sure that these are the same in the other process.
    """

    def __init__(
        self, modules_by_value: Collection[str] = (), addresses: Mapping[int, Address] | None = None
    ) -> None:
        self.modules_by_value = {*modules_by_value, "__main__"}
        self.addresses = addresses or {}
        self.globals_sent_by_name: set[GlobalName] = set()
        self._patch_value_ids: set[int] = set()
        self._originals: dict[GlobalName, Any] = {}  # those that `note_original` was given

    def note_patch_value(self, value: object) -> None:
        """Note that this value is a patch's replacement, such as a fake function or a stub module.

        The other process has the original in that place. So the pickler must not send the value by
        the name under which the patch has put it.
        """
        self._patch_value_ids.add(id(value))

    def is_patch_value(self, value: object) -> bool:
        """Say whether `note_patch_value` was given this very value."""
        return id(value) in self._patch_value_ids

    def note_original(self, global_name: GlobalName, original: object) -> None:
        """Note the original that a patch has replaced, so that it is sent by its old name.

        Say that `time.time` is patched, and the fake calls the real function. pickle can't send the
        real one, since "time.time" leads to the fake here. But the other process unpickles before
        it patches, so the address "time.time" gives it the real one.
        """
        self._originals[global_name] = original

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
        """Pickle several values into one byte string, from which `load_each` reads them in turn.

        An object that two of the values hold is still one object after loading. If `use_addresses`
        is false, an object is copied even if a module holds it. Raise `TooLarge` if the pickle
        grows beyond `max_bytes`.
        """
        buffer = _BoundedBuffer(max_bytes)
        with _registered_by_value(self.modules_by_value):
            if use_addresses:
                pickler: _Pickler = _PicklerWithAddresses(buffer, self, self._originals)
            else:
                pickler = _Pickler(buffer, self)
            for value in values:
                pickler.dump(value)
                # A dict such as {("test_model", "train"): train} follows each value. It tells
                # `load_each` which functions and classes to put into the stand-ins.
                pickler.dump(dict(pickler.definitions))
        return buffer.getvalue()

    def load_here(self, pickled: bytes, stand_ins: Mapping[str, ModuleType]) -> list[Any]:
        """Unpickle copies of values in the same process that has pickled them.

        This serves to test that a pickle loads, and to give a repeat its own copy of an experiment.
        The patches are in force here, so looking up the address "time.time" would find the fake.
        Such an address gets the value from `note_original` instead.
        """
        return list(load_each(pickled, stand_ins, originals=self._originals))


def load_each(
    pickled: bytes,
    stand_ins: Mapping[str, ModuleType],
    originals: Mapping[GlobalName, Any] | None = None,
) -> Iterator[Any]:
    """Unpickle and yield the values of `Pickling.dump_each`, each only when it is asked for.

    A test file's functions and classes are also set on the file's stand-in module, so that
    `test_model.train` can be looked up, as a `multiprocessing.Pool` in the experiment does.

    Only `Pickling.load_here` passes `originals`: the unpatched value of each patched global.
    """
    stream = io.BytesIO(pickled)
    unpickler = _Unpickler(stream, originals or {})
    while stream.tell() < len(pickled):
        value = unpickler.load()
        definitions = unpickler.load()  # `dump_each` writes this dict after each value.
        for (module, name), definition in definitions.items():
            setattr(stand_ins[module], name, definition)
        yield value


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
    """cloudpickle's pickler, changed to send mocks, locks and patches.

    pickle calls `reducer_override` for each object that it meets. A *reduction* is the answer: a
    function that the other process calls to rebuild the object, with its arguments.
    """

    def __init__(self, file: io.BytesIO, pickling: Pickling) -> None:
        super().__init__(file)
        # The top-level functions and classes that have been sent by value so far.
        self.definitions: dict[GlobalName, Any] = {}
        self._pickling = pickling
        # What is sent for each variable of a closure, by the `id` of the cell that holds it.
        self._closure_cells_by_id: dict[int, reducers.SentCell] = {}

    def reducer_override(self, value: Any) -> Any:
        """Return the reduction for a value, or NotImplemented to have it pickled in the usual way.

        Mocks, locks, stub modules, code and callables get special care. The rest goes to
        cloudpickle.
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
        """Return the reduction for a function, a class or another callable.

        A cached function that can't be imported, and a function without a name, are sent as their
        code. Any other callable goes to cloudpickle. One that a test file defines at its top level
        is also added to `definitions`.
        """
        global_name = self._name_in_other_process(value)
        if global_name:
            self._note_definition(global_name, value)
        if self._is_unimportable_cached_function(value, global_name):
            # pickle would send only its name, which would lead nowhere.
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
        """Return cloudpickle's reduction for a callable, made safe to load in this process too."""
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

    def _name_in_other_process(self, value: Any) -> GlobalName | None:
        """Return the `(module, name)` by which the other process finds a callable, or else None.

        A lambda has no such name. Nor has a fake that is under `functools.wraps(billing.ask)` and
        patched over `billing.ask`: in the other process, that name leads to the real function.
        """
        global_name = importable_name(value)
        if self._pickling.is_patch_value(value) and _has_borrowed_name(value, global_name):
            return None
        return global_name

    def _reduce_nameless_function(self, function: FunctionType) -> Any:
        """Return how to rebuild a function that can't be imported, such as a lambda, from its code.

        If the other process can import the function's module, it gets that module's real globals
        there. Otherwise, as for a test file, it gets a copy of the globals that it reads.
        """
        module = _module_of_globals(function)
        if module is not None and module not in self._pickling.modules_by_value:
            cells = self._sent_cells_of(function)
            return reducers.reduce_function_in_module(function, module, cells)
        if self._pickling.is_patch_value(function):
            # Left to choose, cloudpickle would send a fake under `functools.wraps` by the real
            # function's name. Its method `_dynamic_function_reduce` always sends the code.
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
        is_patch_value = self._pickling.is_patch_value(value)
        return is_patch_value and type(value) is ModuleType and value.__spec__ is None


class _PicklerWithAddresses(_Pickler):
    """A `_Pickler` that sends an address in the place of an object that has one."""

    def __init__(
        self, file: io.BytesIO, pickling: Pickling, originals: Mapping[GlobalName, Any]
    ) -> None:
        """`originals` are the values that patches have displaced, by the names that they had."""
        super().__init__(file, pickling)
        self._addresses_of_originals = {
            id(original): Address(global_name) for global_name, original in originals.items()
        }

    def persistent_id(self, value: Any) -> Address | None:
        """Tell pickle which address to send for a value, or None to send the value itself."""
        if id(value) in self._addresses_of_originals:
            # This global is not added to `globals_sent_by_name`. It holds a patch here and the
            # original in the other process, so the two are meant to differ.
            return self._addresses_of_originals[id(value)]
        address = self._pickling.addresses.get(id(value))
        if address is not None:
            self._pickling.globals_sent_by_name.add(address.global_name)
        return address


def _has_borrowed_name(value: Any, global_name: GlobalName | None) -> bool:
    """Say whether a value is a function whose `global_name` differs from the name in its `def`.

    For example, `def fake` under `functools.wraps(billing.ask)` takes the name "billing.ask".
    """
    if not isinstance(value, FunctionType):
        return False
    module_in_source = value.__globals__.get("__name__", "")
    name_in_source = value.__code__.co_qualname  # `functools.wraps` does not change this.
    return global_name != (module_in_source, name_in_source)


def _module_of_globals(function: FunctionType) -> str | None:
    """Name the loaded module whose globals a function uses. One made by `exec` may have none."""
    module: str = function.__globals__.get("__name__") or ""
    module_globals = getattr(sys.modules.get(module), "__dict__", None)
    return module if module_globals is function.__globals__ else None


def _sends_class_by_value(value: Any, reduction: Any) -> bool:
    """Say whether a value is a class whose reduction by cloudpickle holds its members."""
    # The members are the third item, after the function to call and its arguments.
    return isinstance(value, type) and isinstance(reduction, tuple) and len(reduction) > 2


class _Unpickler(pickle.Unpickler):
    """An unpickler that looks up the objects for which an address has been sent."""

    def __init__(self, file: io.BytesIO, originals: Mapping[GlobalName, Any]) -> None:
        super().__init__(file)
        self._originals = originals

    def persistent_load(self, address: Address) -> Any:
        """Return this process's own object for an address. pickle calls this for each address."""
        if address.global_name in self._originals:
            # The global is patched here, and the address means its original. There are no steps to
            # follow, since no address ever leads through a patch.
            return self._originals[address.global_name]
        return address.look_up()
