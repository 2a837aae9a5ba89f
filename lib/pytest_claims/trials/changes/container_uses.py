"""Reads from the source of functions how they use dicts, lists and the attributes of objects.

The problem. A new key is harmless in a registry or a cache, and is another experiment in a dict of
options. Only the code that reads the dict tells which it is.

The approach. A container is known by its *holder*, which is the last name that leads to it in the
code: `OPTIONS` in `config.OPTIONS`, and `inner` in `OPTIONS["inner"]`.

The limits. An alias is not followed, and a function without source is taken to use nothing. The
source is read only once something has changed, so an ordinary check does not pay for it.
"""

import ast
import dis
import linecache
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from types import CodeType, FunctionType

DEFAULTS = "defaults"  # the holder of a function's default values, in a snapshot
_NO_HOLDER = ""  # for an expression that ends in no name, such as `load()`

_FILLING_METHODS = ("append", "extend", "insert", "add", "update")
_LISTING_METHODS = ("items", "keys", "values")
_LISTING_FUNCTIONS = ("len", "list", "tuple", "set", "dict", "sorted", "sum", "enumerate", "vars")

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class ContainerUses:
    """What some functions do with keys, attributes and containers, each as a set of names.

    Attributes
    ----------
    mentioned
        The string constants and the names of attributes.
    optional
        The keys and attributes that may be missing, as in `get("full")` or `hasattr(x, "full")`.
    stored
        The keys and attributes that are assigned by name, as in `cache["data"] = ...`.
    filled
        The holders that gain entries which are not named, as in `cache[path] = ...` or `extend`.
    tested
        The holders in the condition of an `if`.
    listed
        The holders whose entries are all gone through, counted or copied.
    passed_as_keywords
        The holders that are unpacked in a call, as in `Model(**OPTIONS)`.
    """

    def __init__(self, functions: Iterable[FunctionType]) -> None:
        self.mentioned: set[str] = set()
        self.optional: set[str] = set()
        self.stored: set[str] = set()
        self.filled: set[str] = set()
        self.tested: set[str] = set()
        self.listed: set[str] = set()
        self.passed_as_keywords: set[str] = set()
        for function in functions:
            self._note_function(function)
        for holders in (self.filled, self.tested, self.listed, self.passed_as_keywords):
            holders.discard(_NO_HOLDER)

    @property
    def lazily_filled(self) -> set[str]:
        """The holders that are tested and filled, as in `if not WORDS: WORDS.extend(...)`."""
        return self.filled & self.tested

    def _note_function(self, function: FunctionType) -> None:
        """Note all the uses in one function's source."""
        for definition in _definitions_of(function):
            self._note_tree(definition, function)
        self._note_filled_defaults(function)

    def _note_filled_defaults(self, function: FunctionType) -> None:
        """Add DEFAULTS to `filled` if a function fills a default, as `load(path, cache={})` may.

        A snapshot knows all of a function's defaults by that one name, and not as "cache".
        """
        if self.filled.intersection(_parameters_with_defaults(function)):
            self.filled.add(DEFAULTS)

    def _note_tree(self, tree: ast.AST, function: FunctionType) -> None:
        """Note the uses in a part of a function's syntax tree, apart from `raise` and `assert`.

        Those are skipped since an error's message may list a registry, which affects no result.
        """
        if isinstance(tree, ast.Raise | ast.Assert):
            return
        self._note_node(tree, function)
        for child in ast.iter_child_nodes(tree):
            self._note_tree(child, function)

    def _note_node(self, node: ast.AST, function: FunctionType) -> None:
        """Note the use that one node of a function's syntax tree makes, if it makes any."""
        match node:
            case ast.Constant(value=str(text)):  # "text"
                self.mentioned.add(text)
            case ast.Attribute(attr=name, ctx=ast.Load()):  # x.name
                self.mentioned.add(name)
            case ast.Attribute(attr=name, value=owner, ctx=ast.Store()):  # owner.name = ...
                self._note_attribute_store(owner, name, function)
            case ast.Subscript(value=container, slice=key, ctx=ast.Store()):  # x[key] = ...
                self._note_store(container, key)
            case ast.Compare(
                left=ast.Constant(value=str(name)),
                ops=[ast.In() | ast.NotIn()],
                comparators=[where],
            ):  # "name" in where
                self._note_membership_test(name, where, function)
            case ast.If(test=condition):
                self.tested.update(map(_holder, ast.walk(condition)))
            case ast.For(iter=container) | ast.comprehension(iter=container):  # for x in container
                self.listed.add(_holder(container))
            case ast.Dict():  # {**container}
                self.listed.update(map(_holder, _unpacked_into(node)))
            case ast.keyword(arg=None, value=container):  # f(**container)
                self.passed_as_keywords.add(_holder(container))
            case ast.Call(func=ast.Attribute(value=container, attr=method), args=arguments):
                self._note_method_call(container, method, arguments)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                self._note_function_call(name, arguments)

    def _note_attribute_store(self, owner: ast.expr, name: str, function: FunctionType) -> None:
        """Note `owner.name = ...` in `stored`, unless it sets up a new object."""
        # What `__init__` assigns is the object's configuration, and no cache.
        sets_up_new_object = function.__name__ == "__init__" and _holder(owner) == "self"
        if not sets_up_new_object:
            self.stored.add(name)

    def _note_membership_test(self, name: str, where: ast.expr, function: FunctionType) -> None:
        """Note the key of a test such as `"full" in OPTIONS` in `optional`."""
        # A local variable does not count, since it may well be a string, as in `"resnet" in name`.
        if _holder(where) not in function.__code__.co_varnames:
            self.optional.add(name)

    def _note_method_call(
        self, container: ast.expr, method: str, arguments: list[ast.expr]
    ) -> None:
        """Note what a call of a method does with its container."""
        match method, arguments:
            case "get", [ast.Constant(value=str(key)), *_]:
                self.optional.add(key)
            case "setdefault", [key_expression, *_]:
                self._note_store(container, key_expression)
            case _ if method in _FILLING_METHODS:
                self.filled.add(_holder(container))
            case _ if method in _LISTING_METHODS:
                self.listed.add(_holder(container))

    def _note_function_call(self, name: str, arguments: list[ast.expr]) -> None:
        """Note the use that `getattr`, `hasattr`, `setattr` or a built-in such as `len` makes."""
        match name, arguments:
            case "getattr" | "hasattr", [_, ast.Constant(value=str(attribute)), *_]:
                self.optional.add(attribute)
            case "setattr", [owner, attribute_expression, _]:
                self._note_store(owner, attribute_expression)
            case _, [container, *_] if name in _LISTING_FUNCTIONS:
                self.listed.add(_holder(container))

    def _note_store(self, container: ast.expr, key: ast.expr) -> None:
        """Note an assignment to `container[key]`.

        `cache["data"] = ...` adds "data" to `stored`. `cache[path] = ...` adds "cache" to `filled`.
        """
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            self.stored.add(key.value)
            return
        # In `cache[a][b] = ...` the container `cache[a]` has no holder, so go outwards to `cache`.
        while isinstance(container, ast.Subscript) and _holder(container) == _NO_HOLDER:
            container = container.value
        self.filled.add(_holder(container))


@cache
def holders_filled_directly(code: CodeType) -> set[str]:
    """Name the holders on which this code calls a method such as `append`.

    The functions that it defines or calls don't count. It reads bytecode, so it serves for the code
    of a module or of a notebook's cell too.
    """
    holders = set()
    # `WORDS.append` compiles to one instruction that loads WORDS, and one that loads `append`.
    for load, next_load in pairwise(dis.get_instructions(code)):
        loads_a_method = next_load.opname in ("LOAD_METHOD", "LOAD_ATTR")
        if loads_a_method and next_load.argval in _FILLING_METHODS:
            holders.add(str(load.argval))
    return holders


def _holder(expression: ast.AST) -> str:
    """Return the last name in an expression such as `a`, `x.a` or `x["a"]`, if it has one."""
    match expression:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return key
    return _NO_HOLDER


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
