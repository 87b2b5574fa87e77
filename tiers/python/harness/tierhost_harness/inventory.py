"""Lists the installed packages that a program needs, for a release."""

from __future__ import annotations

import re
from importlib import metadata

REQUIRED_NAME = re.compile(r"[\w.-]+")


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _provides(package: metadata.Distribution, modules: set[str]) -> bool:
    declared = (package.read_text("top_level.txt") or "").split()
    return not modules.isdisjoint([*declared, *(file.parts[0].partition(".")[0] for file in package.files or [])])


def needed(modules: set[str]) -> list[dict[str, str]]:
    """Those that provide the top-level modules, and those that they require in turn."""
    installed = {_normal(package.metadata["Name"] or ""): package for package in reversed(list(metadata.distributions()))}
    pending = [name for name, package in installed.items() if _provides(package, modules)]
    found: dict[str, str] = {}
    while pending:
        if (name := pending.pop()) in installed and name not in found:
            found[name] = installed[name].version
            wanted = (
                REQUIRED_NAME.match(line) for line in installed[name].requires or [] if "extra" not in line.partition(";")[2]
            )
            pending += (_normal(match[0]) for match in wanted if match)
    return [{"name": name, "version": version} for name, version in sorted(found.items())]
