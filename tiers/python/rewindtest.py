"""The tier runs this before it trusts a Python to be rewound. See RewindTest in package worker."""

import builtins
import os
import random
import sys

visits: list[bytes] = []


def visit(input: None, ctx: object) -> dict[str, list[str]]:
    found = [module.__name__ for module in (builtins, os, sys) if hasattr(module, "visited")]
    for module in (builtins, os, sys):
        vars(module)["visited"] = True
    if visits or "VISITED" in os.environ:
        found.append("a variable")
    os.environ["VISITED"] = "yes"
    if os.open("rewindtest.py", os.O_RDONLY) != 64:
        found.append("a descriptor")
    visits.append(b"1" * (2 << 20))
    return {"found": found, "random": [str(random.random()), os.urandom(16).hex()]}


def spoil(input: None, ctx: object) -> int:
    return os.umask(0)
