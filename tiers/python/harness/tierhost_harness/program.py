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

from .awaits import compile_program
from .analysis import Analysis


def preload(analysis: Analysis) -> None:
    """Imports the standard modules that the program will ask for. They are no app code."""
    for name in sorted(analysis.standard):
        with contextlib.suppress(Exception):  # The op's own import will report it.
            importlib.import_module(name)
    if "asyncio" in analysis.standard:
        importlib.import_module(".async_steps", __package__)


class Program:
    """The program in the working directory, ready to be evaluated."""

    def __init__(self, analysis: Analysis) -> None:
        copy = os.getcwd()
        settings = analysis.settings
        entry = settings["entry"]

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                file, source = self.path[len(copy) + 1 :], self.get_data(self.path)
                known, code = analysis.compiled.get(file, (None, None))
                if not code or known != source:
                    code = compile_program(source, f"{settings['shown_dir']}/{file}", settings["parity"])
                if not settings["debugger"]:
                    # Packages find files from a frame's file name. Python's own import corrects a moved module in this way.
                    _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
                return code

        def find_in_copy(path: str) -> machinery.FileFinder:
            if not f"{path}/".startswith(f"{copy}/") or not os.path.isdir(path):
                raise ImportError("not a folder of the program", path=path)
            extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
            return machinery.FileFinder(path, extensions, (Loader, machinery.SOURCE_SUFFIXES))

        sys.path_hooks.insert(0, find_in_copy)
        sys.path[:0] = dict.fromkeys(os.path.normpath(os.path.join(copy, root)) for root in analysis.roots)
        # As under plain Python, the program's own files come before the standard library's.
        for name in analysis.local:
            sys.modules.pop(name, None)

        # The copy is also the package "server", so that relative imports work.
        package = sys.modules["server"] = ModuleType("server")
        package.__path__, package.__package__ = [copy], "server"
        self._package_code = os.path.join(copy, "__init__.py")
        name = ".".join(["server", *os.path.splitext(entry)[0].replace(".", "_").split("/")])
        self._loader = Loader(name, os.path.join(copy, entry))
        spec = importlib.util.spec_from_file_location(name, self._loader.path, loader=self._loader)
        assert spec is not None
        self._module = sys.modules[name] = importlib.util.module_from_spec(spec)
        self._code = self._loader.get_code(name)

    def evaluate(self) -> ModuleType:
        if os.path.isfile(self._package_code) and self._package_code != self._loader.path:
            exec(type(self._loader)("server", self._package_code).get_code("server"), vars(sys.modules["server"]))
        exec(self._code, vars(self._module))
        return self._module
