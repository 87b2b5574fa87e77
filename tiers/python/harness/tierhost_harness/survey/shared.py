"""Finds the changes to what all modules share: the standard library's functions and classes, and the environment."""

from __future__ import annotations

import builtins
import functools
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .. import analysis


class Change(NamedTuple):
    label: str
    name: str
    is_new: bool
    is_variable: bool


@functools.cache
def is_standard(top: str) -> bool:
    try:
        return top.startswith("tierhost") or analysis.is_standard(top)
    except (ImportError, ValueError):
        return False


def _namespaces() -> Iterator[tuple[str, Mapping[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if is_standard(name.partition(".")[0]) and hasattr(module, "__dict__"):
            yield name, vars(module)
            for key, value in list(vars(module).items()):
                if type(value) is type and value.__module__ == name:
                    yield f"{name}.{key}", vars(value)


def _logging() -> tuple[object, ...]:
    return (logging.root.level, *logging.root.handlers)


def _settings() -> dict[tuple[str, str], object]:
    """Returns settings of the standard library, each by its label and a name that the code which depends on it uses."""
    decimal = sys.modules.get("decimal")
    context = decimal and decimal.getcontext()
    loggers = logging.root.manager.loggerDict.items()
    return {
        ("the context of decimal", "Decimal"): (context.prec, context.rounding) if context else (28, "ROUND_HALF_EVEN"),
        ("the level of a logger", "setLevel"): {
            name: level for name, logger in loggers if (level := getattr(logger, "level", 0))
        },
        ("the filters of warnings", "simplefilter"): list(warnings.filters),
        ("the filters of warnings", "filterwarnings"): list(warnings.filters),
    }


class Shared:
    def __init__(self) -> None:
        self._known: dict[str, dict[str, Any]] = {}
        self._variables, self._logging = dict(os.environ), _logging()
        self._settings = _settings()
        self.take_changes()

    def take_settings(self) -> list[Change]:
        """Returns those that have changed since the last call."""
        before, self._settings = self._settings, _settings()
        return [Change(*key, False, False) for key, value in self._settings.items() if value != before[key]]

    def take_changes(self) -> list[Change]:
        """Returns those since the last call."""
        changes = []
        for label, now in _namespaces():
            before, self._known[label] = self._known.get(label), dict(now)
            if before is None or label == "typing":  # typing_extensions replaces some of its private functions.
                continue
            # Modules keep their caches in other values.
            replaced = [name for name, value in before.items() if now.get(name) is not value and callable(value)]
            added = now.keys() - before.keys() if now is vars(builtins) else ()
            changes += [Change(f"{label}.{name}", name, name not in before, False) for name in (*replaced, *added)]

        variables, self._variables = self._variables, dict(os.environ)
        names = {name for name, _ in variables.items() ^ self._variables.items()}
        changes += [Change(f"${name}", name, name not in variables, True) for name in sorted(names)]
        setup, self._logging = self._logging, _logging()
        if setup != self._logging:
            changes.append(Change("the root logger", "basicConfig", False, False))
        return changes
