"""Lets a program await what ctx returns.

ctx's methods return plain values, also in an async function, and None or 7 cannot be made awaitable. So the program's
own await expressions are compiled to accept any value, and to ask for the async form of a step, a sleep or a wait.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Awaitable, Callable, Iterable, Iterator
from types import CodeType, GeneratorType
from typing import Any

DURABLE_METHODS = {"step", "sleep", "wait_for_signal"}
# How many arguments of these functions in asyncio are awaited, or None for all.
AWAITED_ARGUMENTS = {"gather": None, "create_task": 1, "ensure_future": 1, "shield": 1, "wait_for": 1}
CO_ITERABLE_COROUTINE = 0x100


def compile_program(source: bytes, file: str, parity: bool) -> CodeType:
    """Compiles one of the program's files."""
    if parity or b"async" not in source:
        return compile(source, file, "exec", dont_inherit=True)
    tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse(source, file)))
    return compile(tree, file, "exec", dont_inherit=True)


class _Rewriter(ast.NodeTransformer):
    def visit_Await(self, node: ast.Await) -> ast.AST:
        self.generic_visit(node)
        node.value = _awaited(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        function = node.func
        if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name) and function.value.id == "asyncio":
            count = AWAITED_ARGUMENTS.get(function.attr, 0)
            node.args[:count] = map(_awaited, node.args[:count])
        return node


def _awaited(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Starred):
        if isinstance(node.value, (ast.ListComp, ast.GeneratorExp)):
            node.value.elt = _awaited(node.value.elt)
        node.value = _call(_each_awaitable, node.value)
        return node
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in DURABLE_METHODS:
        node.func = _call(_async_form, node.func)
    return _call(_awaitable, node)


def _call(helper: Callable[..., object], argument: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_builtin_name(helper), ast.Load()), [argument], []), argument)


def _builtin_name(helper: Callable[..., object]) -> str:
    return f"__tierhost{helper.__name__}__"


def _awaitable(value: Any) -> Any:
    is_old_coroutine = isinstance(value, GeneratorType) and value.gi_code.co_flags & CO_ITERABLE_COROUTINE
    return value if isinstance(value, Awaitable) or is_old_coroutine else _ready(value)


async def _ready(value: object) -> object:
    return value


def _each_awaitable(values: Iterable[object]) -> Iterator[object]:
    return map(_awaitable, values)


def _async_form(method: Any) -> Any:
    from tierhost import Context

    ctx = getattr(method, "__self__", None)
    if type(ctx) is not Context:
        return method
    from .async_steps import AsyncSteps

    return getattr(AsyncSteps(ctx._steps), method.__name__)


vars(builtins).update({_builtin_name(helper): helper for helper in (_awaitable, _each_awaitable, _async_form)})
