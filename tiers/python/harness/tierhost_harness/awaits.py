"""Lets a program await what ctx returns.

ctx's methods return plain values, also in an async function, and None or 7 cannot be made awaitable. So the program's
own await expressions are compiled to accept plain data, and to ask for the async form of a step, a sleep or a wait.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from types import CodeType
from typing import Any

DURABLE_METHODS = {"step", "sleep", "wait_for_signal", "wait", "ask", "run"}
# How many arguments of these functions in asyncio are awaited, or None for all.
AWAITED_ARGUMENTS = {"gather": None, "create_task": 1, "ensure_future": 1, "shield": 1, "wait_for": 1}
WORK = (Awaitable, Iterator, AsyncIterator)


def compile_program(source: bytes, file: str, parity: bool) -> CodeType:
    """Compiles one of the program's files."""
    if not parity and b"async" in source:
        with contextlib.suppress(RecursionError):  # Python compiles deeper nesting from text than from a tree.
            return compile(_rewrite(ast.parse(source, file)), file, "exec", dont_inherit=True)
    return compile(source, file, "exec", dont_inherit=True)


def _rewrite(tree: ast.Module) -> ast.Module:
    nodes = list(ast.walk(tree))
    awaiting = dict(_awaiting_functions(nodes))
    for node in nodes:
        if isinstance(node, ast.Await):
            node.value = _awaited(node.value)
        elif isinstance(node, ast.Call):
            count = awaiting.get(_dotted_name(node.func), 0)
            node.args[:count] = map(_awaited, node.args[:count])
    return tree


def _awaiting_functions(nodes: list[ast.AST]) -> Iterator[tuple[str, int | None]]:
    """Yields the file's names for the functions in AWAITED_ARGUMENTS, each with its count."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in (alias for alias in node.names if alias.name.partition(".")[0] == "asyncio"):
                yield from ((f"{alias.asname or 'asyncio'}.{name}", count) for name, count in AWAITED_ARGUMENTS.items())
        elif isinstance(node, ast.ImportFrom) and node.module in ("asyncio", "asyncio.tasks"):
            if node.names[0].name == "*":
                yield from AWAITED_ARGUMENTS.items()
            yield from ((alias.asname or alias.name, AWAITED_ARGUMENTS.get(alias.name, 0)) for alias in node.names)
        elif isinstance(node, ast.withitem) and isinstance(node.context_expr, ast.Call) and node.optional_vars:
            is_group = _dotted_name(node.context_expr.func).endswith("TaskGroup")
            yield f"{_dotted_name(node.optional_vars)}.create_task", int(is_group)


def _dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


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
    name = ast.copy_location(ast.Name(_builtin_name(helper), ast.Load()), argument)
    return ast.copy_location(ast.Call(name, [argument], []), argument)


def _builtin_name(helper: Callable[..., object]) -> str:
    return f"__tierhost{helper.__name__}__"


def _awaitable(value: Any) -> Any:
    """Wraps data. Work that is yet to be done is no answer from ctx, so Python awaits it or raises its own TypeError."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple, set)) else ()
    return value if any(isinstance(item, WORK) or callable(item) for item in (value, *items)) else _ready(value)


async def _ready(value: object) -> object:
    return value


def _each_awaitable(values: Iterable[object]) -> Iterator[object]:
    return map(_awaitable, values)


def _async_form(method: Any) -> Any:
    from tierhost import Context, Jobs, Operators

    owner: Any = getattr(method, "__self__", None)
    if type(owner) not in (Context, Jobs, Operators):
        return method
    from .async_steps import AsyncSteps

    return getattr(AsyncSteps(owner._steps), method.__name__)


vars(builtins).update({_builtin_name(helper): helper for helper in (_awaitable, _each_awaitable, _async_form)})
