"""Reads a program without running it: compiles what it imports, and finds its faults."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import TypedDict

from .awaits import compile_program

# Importing these has side effects.
NEVER_PRELOAD = {"antigravity", "this", "idlelib", "tkinter", "turtle", "__hello__", "__phello__", "__main__"}
# Common packages that are installed under another name than they are imported by.
DISTRIBUTIONS = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
HOST_CALLS = {"records", "capsule", "collect", "fetch", "egress", "call", "stream", "jobs", "emit"}
STANDARD_LIBRARY = os.path.dirname(os.__file__)


class Settings(TypedDict):
    """What the tier writes to settings.json."""

    entry: str
    source_dir: str
    packages_dir: str  # The packages that a release brings, or "".
    shown_dir: str  # What compiled code calls server/, until a worker knows its copy. A debugger keeps this.
    debugger: str  # "pdb", the address at which debugpy listens, or "".
    install_command: str
    parity: bool
    preload: list[str]
    inventory: bool
    connections: bool
    fork: bool
    env: dict[str, str] | None  # The variables that plugin.toml sets.


class Problem(TypedDict):
    file: str
    line: int
    text: str
    fix: str


def explain_missing(name: str, settings: Settings) -> tuple[str, str]:
    """What is wrong, and how to fix it, when the top-level module name cannot be found."""
    if settings["parity"]:
        text = f"the hosted platform imports only the standard library, tierhost and the files in server/, not {name}"
        return text, "copy the code into server/, or turn parity off"
    import difflib

    own = [file[:-3] for file in os.listdir(settings["source_dir"]) if file.endswith(".py")]
    for nearest in difflib.get_close_matches(name, own, 1, 0.8):
        return f"there is no module {name}", f'did you mean "{nearest}"?'
    package, command = DISTRIBUTIONS.get(name, name), settings["install_command"]
    fix = f"run `{command} {package}`" if command else f"list {package} and its version in requirements.txt, and deploy again"
    return f"the package {name} is not installed", fix


class Analysis:
    """What static analysis finds in the files which the entrypoint imports, directly or not."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.roots = [os.path.dirname(settings["entry"]), ""]
        self.compiled: dict[str, tuple[bytes, CodeType]] = {}
        self.errors: list[Problem] = []  # These stop the program from loading.
        self.problems: list[Problem] = []
        self.standard: set[str] = set()  # The standard modules that it imports.
        self.foreign: set[str] = set()  # The top-level names of the packages that it imports.
        self.local: set[str] = set()  # The top-level names that its own files are imported by.
        self._pending = [settings["entry"]] if settings["entry"] else []
        self._changes_path = False
        self._queue("", [""], [])
        missing: list[Problem] = []
        seen: set[str] = set()
        while self._pending:
            file = self._pending.pop()
            if file not in seen:
                seen.add(file)
                missing += self._read(file)
        if not self._changes_path:
            self.problems += missing

    def _read(self, file: str) -> Iterator[Problem]:
        """Compiles a file, and yields the missing packages that it imports unconditionally."""
        name = f"server/{file}"
        with open(os.path.join(self.settings["source_dir"], file), "rb") as handle:
            source = handle.read()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(source, name)
                code = compile_program(source, f"{self.settings['shown_dir']}/{file}", self.settings["parity"])
                self.compiled[file] = source, code
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            text = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
            fix = "save it as UTF-8" if b"\0" in source or "utf-8" in text.lower() else "correct the syntax"
            self.errors.append(Problem(file=name, line=getattr(error, "lineno", None) or 1, text=text, fix=fix))
            return
        self._changes_path |= b"sys.path" in source
        for node, guarded in _walk(tree):
            if isinstance(node, ast.AsyncFunctionDef):
                self.standard.add("asyncio")
            elif isinstance(node, ast.Attribute) and self.settings["parity"]:
                self._check_parity(name, node)
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                for package in self._follow(file, node):
                    if not guarded:
                        text, fix = explain_missing(package, self.settings)
                        yield Problem(file=name, line=node.lineno, text=text, fix=fix)

    def _check_parity(self, name: str, node: ast.Attribute) -> None:
        if isinstance(node.value, ast.Name) and node.value.id == "ctx" and node.attr in HOST_CALLS:
            text = f"the hosted platform gives Python ops no host calls, so ctx.{node.attr} is forbidden"
            fix = "write this op for Node, or turn parity off"
            self.problems.append(Problem(file=name, line=node.lineno, text=text, fix=fix))

    def _follow(self, file: str, node: ast.Import | ast.ImportFrom) -> Iterator[str]:
        """Queues the files that an import names, and yields the packages that cannot be found."""
        if isinstance(node, ast.Import):
            modules, members = [alias.name for alias in node.names], []
        else:
            modules, members = [node.module or ""], [alias.name for alias in node.names]
            if node.level:
                base = os.path.normpath(os.path.join(file, *[".."] * node.level))
                self._queue(base, modules[0].split("."), members)
                return
        for module in modules:
            top, *rest = module.split(".")
            if top == "server":
                self._queue("", rest, members)
            elif roots := [root for root in self.roots if self._provides(root, top)]:
                self.local.add(top)
                self._queue(roots[0], [top, *rest], members)
            elif is_standard(top):
                self.standard.add(module)
            elif top in sys.modules or importlib.util.find_spec(top) is not None:
                self.foreign.add(top)
            else:
                yield top

    def _provides(self, root: str, name: str) -> bool:
        path = os.path.join(self.settings["source_dir"], root, name)
        if name in sys.builtin_module_names:
            return False
        if os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}/__init__.py"):
            return True
        return os.path.isdir(path) and not is_standard(name)

    def _queue(self, base: str, parts: list[str], members: list[str]) -> None:
        stems = [os.path.join(base, *parts[:depth]) for depth in range(1, len(parts) + 1)]
        stems += [os.path.join(base, *parts, member) for member in members]
        for stem in stems:
            for candidate in (os.path.normpath(f"{stem}/__init__.py"), os.path.normpath(f"{stem}.py")):
                if not candidate.startswith("..") and os.path.isfile(os.path.join(self.settings["source_dir"], candidate)):
                    self._pending.append(candidate)
                    break


def _walk(tree: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Yields every node, and whether it lies in an if, a try or a with."""
    pending = [(tree, False)]
    while pending:
        node, guarded = pending.pop()
        yield node, guarded
        guarded = guarded or isinstance(node, (ast.If, ast.Try, ast.With))
        pending += [(child, guarded) for child in reversed(list(ast.iter_child_nodes(node)))]


def is_standard(name: str) -> bool:
    if name in NEVER_PRELOAD:
        return False
    origin = getattr(importlib.util.find_spec(name), "origin", None) or ""
    return origin in ("built-in", "frozen") or (origin.startswith(STANDARD_LIBRARY) and "-packages" not in origin)
