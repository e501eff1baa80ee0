"""Copies modules, and what they need, from the Python that runs this script. None of them is imported.

    borrow_packages.py TARGET REPORT ORDER

ORDER is a file of JSON, which scrapy/borrowing.rs writes. Native code is left behind, as in install_packages.py.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from install_packages import NEVER_USABLE, has_fallback, provided_packages, stand_in_lines, top_modules
from sandbox_pip import normalized

NATIVE = re.compile(r"\.(so|pyd|dll|dylib)($|\.\d)")
IMPORT = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., ]+))")
#: A larger package would not fit in a plugin beside the others.
MAX_BYTES = 256 << 20


def name_of(package: metadata.Distribution) -> str:
    return normalized(package.metadata["Name"] or "")


@functools.cache
def packages() -> dict[str, metadata.Distribution]:
    """Returns the installed packages by name. Of two with one name, Python would import the first."""
    return {name_of(package): package for package in reversed(list(metadata.distributions()))}


@functools.cache
def recorded_files(package: metadata.Distribution) -> dict[PurePath, Path]:
    """Returns the files that an installer put on the search path for a package, by their paths from there."""
    # Reading the lines is much quicker than `files`, which matters in an environment of hundreds of packages.
    names = (line.rsplit(",", 2)[0].strip('"') for line in (package.read_text("RECORD") or "").splitlines())
    base = Path(str(package.locate_file("")))
    return {
        PurePath(name): base / name
        for name in names
        if not name.startswith(("..", "/")) and not name.endswith((".pyc", ".pth", "direct_url.json"))
    }


def owners(module: str, places: list[Path]) -> list[metadata.Distribution]:
    """Returns the packages that installed a module in these places. A namespace may have several."""
    own_line = re.compile(rf"\n{module}(/|(\.[\w-]+)?\.(py|so|pyd),)")
    return [
        package
        for package in packages().values()
        if any(place.parent == Path(str(package.locate_file(""))) for place in places)
        and own_line.search("\n" + (package.read_text("RECORD") or ""))
    ]


def imported_by(files: dict[PurePath, Path]) -> set[str]:
    sources = [file for name, file in files.items() if name.suffix == ".py" and "tests" not in name.parts]
    lists = (b"".join(found).decode() for file in sources for found in IMPORT.findall(file.read_bytes()))
    return {word for names in lists for name in names.split(",") for word in re.findall(r"^\s*(\w+)", name)}


class Lender:
    def __init__(self, target: Path, order: dict[str, Any]) -> None:
        self.target, self.is_for_build = target, order["for"] == "build"
        installed = order["installed"]
        self.provided = {*order["never"], *getattr(sys, "stdlib_module_names", ()), *sys.builtin_module_names}
        self.installed = {name.removesuffix(".py") for name in installed}
        self.done_modules: set[str] = set()
        self.done_packages = provided_packages() | NEVER_USABLE.keys()
        self.done_packages |= {normalized(name.split("-")[0]) for name in installed if name.endswith(".dist-info")}
        self.borrowed: list[str] = []
        self.warnings: list[str] = []
        self.listing: list[str] = []
        self.watched = {*sys.path, sys.executable}

    def lend_module(self, module: str) -> None:
        if module in self.provided | self.installed | self.done_modules:
            return
        self.done_modules.add(module)
        # A module that a .pth file has made may have no spec, which `find_spec` takes for an error.
        spec = sys.modules[module].__spec__ if module in sys.modules else importlib.util.find_spec(module)
        if spec is None:
            return
        places = [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])]
        if found := owners(module, places):
            for package in found:
                self.lend_package(package)
        elif places := [place for place in places if place.exists()]:
            self.lend_loose(module, places)

    def lend_package(self, package: metadata.Distribution) -> None:
        if name_of(package) in self.done_packages:
            return
        self.done_packages.add(name_of(package))
        files = {name: file for name, file in recorded_files(package).items() if file.is_file()}
        if not top_modules(files):
            # It is installed as editable, or by the system, or it only brings others.
            for module in (package.read_text("top_level.txt") or name_of(package).replace("-", "_")).split():
                self.lend_module(module) if module.isidentifier() else None
        elif not self.copy(name_of(package), f"{package.metadata['Name']} {package.version}", files):
            return
        for line in package.requires or ():
            # A marker need not be read: what it rules out is not installed, or does no harm.
            needed = packages().get(normalized(re.split(r"[^\w.-]", line.strip())[0]))
            if needed and not re.search(r"\bextra\s*==", line):
                self.lend_package(needed)
        # A package that came from no index often declares nothing.
        for module in sorted(imported_by(files)) if package.read_text("direct_url.json") else ():
            self.lend_module(module)

    def lend_loose(self, module: str, places: list[Path]) -> None:
        """Lends a module that no installer has a record of, such as an editable one or one on PYTHONPATH."""
        if self.is_for_build:
            self.warnings.append(
                f"the file will lack {module}: your Python has it from {places[0]}, which pip did not install; "
                "list it as a requirement, or install it without --editable"
            )
            return
        files = {PurePath(module + "".join(place.suffixes)): place for place in places if place.is_file()}
        for place in places:
            # Any folder passes for a namespace package, so only the code in such a one is taken.
            takes_data = (place / "__init__.py").is_file()
            for folder, inner, names in os.walk(place):
                inner[:] = [name for name in inner if name[0] != "." and name not in ("__pycache__", "node_modules")]
                inner[:] = [name for name in inner if not Path(folder, name, "pyvenv.cfg").exists()]
                self.watched.add(folder)
                for file in (Path(folder, name) for name in names if name[0] != "." and not name.endswith(".env")):
                    if file.is_file() and (takes_data or file.suffix == ".py"):
                        files.setdefault(module / file.relative_to(place), file)
        self.watched.update(map(str, files.values()))
        # The system's packages have no record of their files, but name their modules.
        named = (name for name, one in packages().items() if module in (one.read_text("top_level.txt") or "").split())
        if files and self.copy(next(named, module), module, files):
            for inner_module in sorted(imported_by(files)):
                self.lend_module(inner_module)

    def copy(self, name: str, label: str, files: dict[PurePath, Path]) -> bool:
        """Copies a package's Python code and data, and returns whether it can then be used."""
        is_usable = not any(NATIVE.search(path.name) for path in files) or has_fallback(name, files)
        wanted = {path: file for path, file in files.items() if not NATIVE.search(path.name)}
        if not is_usable:
            modules = {module for module in top_modules(files) if module not in self.provided | self.installed}
            self.listing += stand_in_lines(modules, f"{label} has native code")
            self.warnings.append(f"{label} has native code: it can be imported, but fails when it is used")
            wanted = {path: file for path, file in wanted.items() if path.parts[0].endswith(".dist-info")}
        elif sum(file.stat().st_size for file in wanted.values()) > MAX_BYTES:
            self.warnings.append(f"{label} is not taken from your Python: it is larger than {MAX_BYTES >> 20} MiB")
            return False
        for path, file in wanted.items():
            (self.target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self.target / path)
        self.borrowed.append(label)
        return is_usable


def main() -> None:
    target, report, order_file = map(Path, sys.argv[1:])
    order = json.loads(order_file.read_bytes())
    own = (Path(__file__).parent.resolve(), Path(order["root"]))
    sys.path[:] = [os.path.abspath(entry) for entry in sys.path if Path(entry).resolve() not in own]
    lender = Lender(target, order)
    for module in order["wanted"]:
        try:
            lender.lend_module(module)
        except OSError as error:
            lender.warnings.append(f"{module} cannot be taken from your Python: {error}")
    (target / "native.txt").write_text("".join(lender.listing), "utf-8")
    fields = {"borrowed": lender.borrowed, "warnings": lender.warnings, "watched": sorted(lender.watched)}
    report.write_text(json.dumps(fields), "utf-8")


if __name__ == "__main__":
    main()
