"""Answers simple questions about an expression in the user's source, such as an argument of a call.

An expression is a node of Python's `ast`, or None where the source is not known.
"""

import ast
from collections.abc import Sequence
from typing import Any

# These build a value from their arguments alone, so `float("inf")` is as good as a literal.
_CONVERSIONS = {"float", "frozenset", "int", "list", "range", "set", "str", "tuple"}


def is_literal(syntax: ast.expr | None) -> bool:
    """Say whether an expression reads no variable, as `-0.5`, `1 / 3` and `[64] * 2` don't."""
    match syntax:
        case ast.Constant():
            return True
        case ast.UnaryOp(operand=operand):
            return is_literal(operand)
        case ast.BinOp(left=left, right=right):
            return is_literal(left) and is_literal(right)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return all(map(is_literal, items))
        case ast.Dict(keys=keys, values=values):
            return all(map(is_literal, [*keys, *values]))
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]):
            return name in _CONVERSIONS and all(map(is_literal, given))
    return False


def keywords_in(call: ast.Call | None) -> dict[str, ast.expr]:
    """Return the expression of each of a call's keyword arguments, by the keyword.

    `f(a=1, **{"b": x})` gives entries for "a" and "b". The keywords in `**options` can't be read
    from the source, and are left out.
    """
    if call is None:
        return {}
    written = {}
    for keyword in call.keywords:
        if keyword.arg is not None:
            written[keyword.arg] = keyword.value
        else:  # `**something`
            entries = dict_entries(keyword.value)
            if entries is not None:
                written.update(entries)
    return written


def dict_entries(syntax: ast.expr | None) -> dict[Any, ast.expr] | None:
    """Return the entries of `{"a": x}` or `dict(a=x)` by key, or None for any other syntax.

    Every key has to be written out, so `{name: x}` and `dict(**options)` give None too.
    """
    match syntax:
        case ast.Dict(keys=keys, values=values):
            constant_keys = [key.value for key in keys if isinstance(key, ast.Constant)]
            if len(constant_keys) == len(keys):
                return dict(zip(constant_keys, values, strict=True))
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            if all(keyword.arg is not None for keyword in keywords):  # `**options` has no name
                return {keyword.arg: keyword.value for keyword in keywords}
    return None


def as_call_of_partial(syntax: ast.expr | None) -> ast.Call | None:
    """Return the expression if it is `partial(...)` or `functools.partial(...)`, or else None."""
    if isinstance(syntax, ast.Call) and ast.unparse(syntax.func).split(".")[-1] == "partial":
        return syntax
    return None


def positional_syntax(call: ast.Call | None, values: list[Any]) -> Sequence[ast.expr | None]:
    """Return the expression that gave each of a call's positional values.

    `f(a, 2)` gives the nodes of `a` and `2`. If the call's source is unknown, or does not match the
    values one to one, as `f(*items)` doesn't, the result has None for each value.
    """
    if call and match_one_to_one(call.args, values):
        return call.args
    return [None] * len(values)


def match_one_to_one(expressions: Sequence[ast.expr], values: Sequence[Any]) -> bool:
    """Say whether the expressions and the values match one to one. With a `*items` they don't."""
    has_star = any(isinstance(expression, ast.Starred) for expression in expressions)
    return not has_star and len(expressions) == len(values)
