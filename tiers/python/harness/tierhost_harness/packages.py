"""Imports the packages that the settings name, ahead of any call."""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Callable

from .survey import Problem, Survey, explain_missing


def preload_packages(survey: Survey) -> list[Callable[[], object]]:
    """Returns what a forked child must call, so that it shares no random state with its siblings."""
    for name in survey.settings["preload"]:
        top = name.partition(".")[0]
        try:
            if top == "server" or top in survey.local:
                raise ImportError("it is the app's own code, which is evaluated anew for each call")
            importlib.import_module(name)
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name == top
            text, fix = explain_missing(top, survey.settings) if missing else (str(error), "remove it from preload")
            survey.problems.append(Problem(file="plugin.toml", line=0, text=f"cannot preload {name}: {text}", fix=fix))
    return _reseeders() if survey.settings["preload"] else []


def _reseeders() -> list[Callable[[], object]]:
    found = []
    if "random" in sys.modules:  # It reseeds only its own generator.
        found += [item.seed for item in gc.get_objects() if issubclass(type(item), sys.modules["random"].Random)]
    return found + [sys.modules[name].seed for name in ("numpy.random", "torch.random") if name in sys.modules]
