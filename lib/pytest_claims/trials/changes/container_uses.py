"""Reads from the source of functions how they use dicts, lists and the attributes of objects.

The problem. A new key is harmless in a registry or a cache, and is another experiment in a dict of
options. Only the code that reads the dict tells which it is.

The approach. A container is known by its *holder*, which is the last name that leads to it in the
code: `OPTIONS` in `config.OPTIONS`, and `inner` in `OPTIONS["inner"]`.

`holders_filled_directly` is a smaller tool for the code that calls `trial`. It tells whether the
author fills a container there, in which case that container is no cache of the experiment.

The limits. An alias is not followed, and a function without source is taken to use nothing. The
source is read only once something has changed, so an ordinary check does not pay for it.
"""

import ast
import dis
import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from types import CodeType, FunctionType

DEFAULTS = "defaults"  # the holder of a function's default values, in a snapshot
_NO_HOLDER = ""  # for an expression that ends in no name, such as `load()`

_FILLING_METHODS = ("append", "extend", "insert", "add", "update")
_ITERATING_METHODS = ("items", "keys", "values")
_ITERATING_FUNCTIONS = ("len", "list", "tuple", "set", "dict", "sorted", "sum", "enumerate", "vars")

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class ContainerUses:
    """What some functions do with keys, attributes and containers, each as a set of names.

    Four of the sets are evidence that the functions would read a new key, which then matters:
    `mentioned_names`, `optional_names`, `iterated_holders` and `keyword_holders`. The other three
    are evidence that the functions add keys themselves, as to a cache, which is harmless.

    Attributes
    ----------
    mentioned_names
        The string constants, and the names of the attributes that are read.
    optional_names
        The keys and attributes that may be missing, as in `get("full")` or `hasattr(x, "full")`.
    assigned_names
        The keys and attributes that are assigned by name, as in `cache["data"] = ...`.
    filled_holders
        The holders that gain entries which are not named, as in `cache[path] = ...` or `extend`.
    tested_holders
        The holders in the condition of an `if`, as `WORDS` is in `if not WORDS: ...`.
    iterated_holders
        The holders whose entries are all gone through, counted or copied.
    keyword_holders
        The holders that are unpacked as the keywords of a call, as in `Model(**OPTIONS)`.
    """

    mentioned_names: set[str] = field(default_factory=set)
    optional_names: set[str] = field(default_factory=set)
    assigned_names: set[str] = field(default_factory=set)
    filled_holders: set[str] = field(default_factory=set)
    tested_holders: set[str] = field(default_factory=set)
    iterated_holders: set[str] = field(default_factory=set)
    keyword_holders: set[str] = field(default_factory=set)

    @property
    def lazily_filled_holders(self) -> set[str]:
        """The holders that are tested and filled, as in `if not WORDS: WORDS.extend(...)`."""
        return self.filled_holders & self.tested_holders


def container_uses_in(functions: Iterable[FunctionType]) -> ContainerUses:
    """Read the source of these functions, and return all their uses of containers."""
    uses = ContainerUses()
    for function in functions:
        _FunctionReader(function, uses).read()
    return uses


@cache
def holders_filled_directly(code: CodeType) -> set[str]:
    """Name the holders that this very code fills with a method call: "A" for `A.append(1)`.

    "Directly" means that the functions which the code defines or calls don't count. Unlike
    `ContainerUses.filled_holders`, this does not count `A[key] = ...` either. It reads bytecode,
    and not the source, so that it also serves for the code of a module or of a notebook's cell.
    """
    holders = set()
    # `WORDS.append` compiles to one instruction that loads WORDS, and one that loads `append`.
    for load, next_load in pairwise(dis.get_instructions(code)):
        loads_a_method = next_load.opname in ("LOAD_METHOD", "LOAD_ATTR")
        if loads_a_method and next_load.argval in _FILLING_METHODS:
            holders.add(str(load.argval))
    return holders


class _FunctionReader:
    """Reads the source of one function, and adds what it does with containers to `uses`."""

    def __init__(self, function: FunctionType, uses: ContainerUses) -> None:
        self._function = function
        self._uses = uses

    def read(self) -> None:
        """Note all the function's uses."""
        for definition in _definitions_of(self._function):
            for node in _nodes_outside_errors(definition):
                self._note_mentioned_name(node)
                self._note_test_for_key(node)
                self._note_assignment(node)
                self._note_use_of_whole_container(node)
                self._note_call(node)
        self._note_filled_defaults()

    def _note_filled_defaults(self) -> None:
        """Count the holder `DEFAULTS` as filled, if a parameter with a default value is filled.

        `def load(path, cache={})` may fill its default with `cache[path] = ...`. A change there is
        reported under the holder `DEFAULTS`, and not under "cache". Holders are only names, so a
        "cache" that an earlier function has filled counts as well.
        """
        if self._uses.filled_holders.intersection(_parameters_with_defaults(self._function)):
            self._uses.filled_holders.add(DEFAULTS)

    def _note_mentioned_name(self, node: ast.AST) -> None:
        """Add the name in `"name"` or in `x.name` to `mentioned_names`."""
        match node:
            case ast.Constant(value=str(name)) | ast.Attribute(attr=name, ctx=ast.Load()):
                self._uses.mentioned_names.add(name)

    def _note_test_for_key(self, node: ast.AST) -> None:
        """Add the key in `"name" in OPTIONS` or `"name" not in OPTIONS` to `optional_names`."""
        match node:
            case ast.Compare(left=ast.Constant(value=str(name)), ops=[ast.In() | ast.NotIn()]):
                # A local variable may well be a string and no dict, as in `"resnet" in name`.
                container = node.comparators[0]
                if not self._ends_in_name_of_local(container):
                    self._uses.optional_names.add(name)

    def _note_assignment(self, node: ast.AST) -> None:
        """Note `owner.name = ...` and `container[key] = ...`."""
        match node:
            case ast.Attribute(value=owner, attr=name, ctx=ast.Store()):
                # An assigned name is taken for a cache, whose appearance is harmless. But
                # `self.lr = ...` in `__init__` configures the object, so it is left out.
                is_constructor = self._function.__name__ == "__init__"
                configures_new_object = is_constructor and _holder(owner) == "self"
                if not configures_new_object:
                    self._uses.assigned_names.add(name)
            case ast.Subscript(value=container, slice=key, ctx=ast.Store()):
                self._note_item_assignment(container, key)

    def _note_use_of_whole_container(self, node: ast.AST) -> None:
        """Note the container in `if x:`, `for item in x`, `{**x}` and `f(**x)`."""
        match node:
            case ast.If(test=condition):
                self._uses.tested_holders |= _holders(*ast.walk(condition))
            case ast.For(iter=container) | ast.comprehension(iter=container):
                self._uses.iterated_holders |= _holders(container)
            case ast.Dict():
                self._uses.iterated_holders |= _holders(*_unpacked_into(node))
            case ast.keyword(arg=None, value=container):
                self._uses.keyword_holders |= _holders(container)

    def _note_call(self, node: ast.AST) -> None:
        """Note what `container.method(...)` or `function(...)` does with a container."""
        match node:
            case ast.Call(func=ast.Attribute(value=container, attr=method), args=arguments):
                self._note_method_call(container, method, arguments)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                self._note_function_call(name, arguments)

    def _note_method_call(
        self, container: ast.expr, method: str, arguments: list[ast.expr]
    ) -> None:
        """Note what a call of a method does with its container."""
        match method, arguments:
            case "get", [ast.Constant(value=str(key)), *_]:
                self._uses.optional_names.add(key)
            case "setdefault", [key_expression, *_]:
                self._note_item_assignment(container, key_expression)
            case _ if method in _FILLING_METHODS:
                self._uses.filled_holders |= _holders(container)
            case _ if method in _ITERATING_METHODS:
                self._uses.iterated_holders |= _holders(container)

    def _note_function_call(self, name: str, arguments: list[ast.expr]) -> None:
        """Note the use that `getattr`, `hasattr`, `setattr` or a built-in such as `len` makes."""
        match name, arguments:
            case "getattr" | "hasattr", [_, ast.Constant(value=str(attribute)), *_]:
                self._uses.optional_names.add(attribute)
            case "setattr", [owner, attribute_expression, _]:
                self._note_item_assignment(owner, attribute_expression)
            case _, [container, *_] if name in _ITERATING_FUNCTIONS:
                self._uses.iterated_holders |= _holders(container)

    def _note_item_assignment(self, container: ast.expr, key: ast.expr) -> None:
        """Note an assignment to `container[key]`.

        `cache["data"] = ...` adds "data" to `assigned_names`. In `cache[path] = ...` the key is not
        known, so "cache" is added to `filled_holders` instead.
        """
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            self._uses.assigned_names.add(key.value)
            return
        # In `cache[a][b] = ...` the container `cache[a]` has no holder, so go outwards to `cache`.
        while isinstance(container, ast.Subscript) and _holder(container) == _NO_HOLDER:
            container = container.value
        self._uses.filled_holders |= _holders(container)

    def _ends_in_name_of_local(self, expression: ast.expr) -> bool:
        """Say whether an expression's last name is also that of one of the function's locals.

        With a local `name`, that is true of `name`, and also of `config.name`.
        """
        return _holder(expression) in self._function.__code__.co_varnames


def _nodes_outside_errors(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a syntax tree, apart from those in a `raise` or an `assert`.

    An error's message may list a whole registry, which affects no result.
    """
    if not isinstance(tree, ast.Raise | ast.Assert):
        yield tree
        for child in ast.iter_child_nodes(tree):
            yield from _nodes_outside_errors(child)


def _holder(expression: ast.AST) -> str:
    """Return the last name in an expression such as `a`, `x.a` or `x["a"]`, if it has one."""
    match expression:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return key
    return _NO_HOLDER


def _holders(*expressions: ast.AST) -> set[str]:
    """Return the holder of each of these expressions that has one."""
    return set(map(_holder, expressions)) - {_NO_HOLDER}


def _unpacked_into(literal: ast.Dict) -> list[ast.expr]:
    """Return what a dict literal unpacks: `a` and `b` for `{**a, "x": 1, **b}`."""
    entries = zip(literal.keys, literal.values, strict=True)
    return [value for key, value in entries if key is None]  # an unpacked entry has no key


def _parameters_with_defaults(function: FunctionType) -> list[str]:
    """List the names of a function's parameters that have a default value."""
    code = function.__code__
    first_with_default = code.co_argcount - len(function.__defaults__ or ())
    positional = code.co_varnames[first_with_default : code.co_argcount]
    return [*positional, *(function.__kwdefaults__ or {})]


def _definitions_of(function: FunctionType) -> list[_Definition]:
    """Return the syntax tree of a function, with those of any others that start on its line."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    return _definitions_by_line(source).get(code.co_firstlineno, [])


@cache
def _definitions_by_line(source: str) -> dict[int, list[_Definition]]:
    """Find the functions in a file's text, by their first line, which may be a decorator's."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the file has been edited since its import
        return {}
    definitions = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, _Definition):
            decorators = getattr(node, "decorator_list", [])
            first_line = min(part.lineno for part in [node, *decorators])
            definitions[first_line].append(node)
    return definitions
