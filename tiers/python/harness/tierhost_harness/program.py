"""Imports the program from a worker's copy, using the code that was compiled ahead."""

from __future__ import annotations

import _imp
import contextlib
import importlib
import importlib.machinery as machinery
import importlib.util
import os
import sys
from types import CodeType, ModuleType

from .analysis import Analysis
from .awaits import compile_program


def preload(analysis: Analysis) -> None:
    """Imports the standard modules that the program will ask for. They are no app code."""
    for name in sorted(analysis.standard):
        with contextlib.suppress(Exception):  # The op's own import will report it.
            importlib.import_module(name)
    if "asyncio" in analysis.standard:
        importlib.import_module(".async_steps", __package__)


class Program:
    """The program, ready to be evaluated. A fork server does all that it can before a worker has its copy."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._copy = ""
        settings = analysis.settings
        entry, program = settings["entry"], self

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                file, source = self.path[len(program._copy) + 1 :], self.get_data(self.path)
                known, code = analysis.compiled.get(file, (None, None))
                if not code or known != source:
                    code = compile_program(source, f"{settings['shown_dir']}/{file}", settings["parity"])
                return program._place(code, self.path)

        def find_in_copy(path: str) -> machinery.FileFinder:
            if not f"{path}/".startswith(f"{self._copy}/") or not os.path.isdir(path):
                raise ImportError("not a folder of the program", path=path)
            extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
            return machinery.FileFinder(path, extensions, (Loader, machinery.SOURCE_SUFFIXES))

        self._find_in_copy = find_in_copy
        self._roots = [f"/{root}".rstrip("/") for root in dict.fromkeys(analysis.roots)]
        # The copy is also the package "server", so that relative imports work.
        self._package = ModuleType("server")
        self._package.__package__ = "server"
        name = ".".join(["server", *os.path.splitext(entry)[0].replace(".", "_").split("/")])
        self._loader = Loader(name, entry)
        self._spec = machinery.ModuleSpec(name, self._loader, origin=entry)
        self._spec.has_location = True
        self._module = importlib.util.module_from_spec(self._spec)

    def _place(self, code: CodeType, path: str) -> CodeType:
        if not self._analysis.settings["debugger"]:
            # Packages find files from a frame's file name. Python's own import corrects a moved module in this way.
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    def enter(self, copy: str) -> None:
        self._copy, self._package.__path__ = copy, [copy]
        entry = self._analysis.settings["entry"]
        self._module.__file__ = self._spec.origin = self._loader.path = path = f"{copy}/{entry}"
        self._code = self._place(self._analysis.compiled[entry][1], path)
        sys.path_hooks.insert(0, self._find_in_copy)
        sys.path[:0] = [copy + root for root in self._roots]
        # As under plain Python, the program's own files come before the standard library's.
        for name in self._analysis.local:
            sys.modules.pop(name, None)
        sys.modules["server"], sys.modules[self._spec.name] = self._package, self._module

    def evaluate(self) -> ModuleType:
        if "__init__.py" in self._analysis.compiled and self._analysis.settings["entry"] != "__init__.py":
            exec(type(self._loader)("server", f"{self._copy}/__init__.py").get_code("server"), vars(self._package))
        exec(self._code, vars(self._module))
        return self._module
