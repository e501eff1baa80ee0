"""Installs a plugin's requirements for the sandbox, with the user's own Python and pip.

    install_packages.py TARGET REPORT PYTHON_VERSION REQUIREMENTS plugin|scrapy [UNLISTED...]

Versions are resolved as for Linux, native wheels included, so that a native dependency holds no package back. Native
code is then removed, and its modules are listed in TARGET/native.txt for the SDK. A Scrapy project's requirements were
not written for the sandbox, so there one that cannot be had is only a warning, and the UNLISTED packages are added.
"""

from __future__ import annotations

import codecs
import importlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from sandbox_pip import SandboxPip, normalized

#: The SDK has these itself, as it has those in bundled.txt.
OWN = "chompjs lxml parsel pydispatcher regex scrapy scrapy-playwright twisted"
#: A Scrapy project has stand-ins for these without their download. Each brings what projects import without listing it.
NEVER_USABLE = {
    **dict.fromkeys(["cryptography", "matplotlib", "numpy", "opencv-python", "pillow", "playwright", "psutil"], ""),
    **dict.fromkeys(["pyarrow", "pyopenssl", "pyproj", "scipy", "selenium", "shapely"], ""),
    **dict.fromkeys(["boto3", "botocore"], "python-dateutil"),
    "pandas": "python-dateutil pytz",
}
#: These run on their Python code when their native modules are missing.
HAVE_FALLBACKS = """
    charset-normalizer frozenlist ijson lazy-object-proxy markupsafe msgpack multidict peewee propcache protobuf
    pyrsistent pyyaml rapidfuzz ruamel-yaml simplejson sqlalchemy tornado wrapt yarl zope-interface
"""


def is_pure(package: metadata.Distribution) -> bool:
    return bool(re.search(r"(?m)^Tag: .*-any\s*$", package.read_text("WHEEL") or ""))


def has_fallback(name: str, paths: Collection[PurePath]) -> bool:
    """Returns whether a native package is known to have one, or has the source of every module that is compiled."""
    files = {file.as_posix() for file in paths}
    compiled = [re.sub(r"\.[^/]*$", "", file) for file in files if file.endswith(".so") and "__mypyc" not in file]
    has_sources = bool(compiled) and all(f"{module}.py" in files for module in compiled)
    return has_sources or normalized(name) in HAVE_FALLBACKS.split()


def top_modules(paths: Collection[PurePath]) -> set[str]:
    """Returns the outermost modules and packages. A namespace is not among them, since others share it."""
    files = {file.parts for file in paths if file.suffix in (".py", ".so", ".pyd")}
    found = set()
    for parts in files:
        depth = next((end for end in range(1, len(parts)) if (*parts[:end], "__init__.py") in files), len(parts))
        names = [*parts[: depth - 1], parts[depth - 1].split(".")[0]]
        if all(name.isidentifier() for name in names):
            found.add(".".join(names))
    return found


def stand_in_lines(modules: set[str], reason: str) -> list[str]:
    """Returns the lines of native.txt for these modules."""
    return [f"{module} {reason}, and the sandbox runs only pure Python\n" for module in sorted(modules)]


#: These extras of the interpreter's own packages each stand for a package that must still be installed.
EXTRAS = {
    ("lxml", "html-clean"): "lxml-html-clean",
    ("lxml", "html5"): "html5lib",
    ("lxml", "htmlsoup"): "beautifulsoup4",
}


def provided_packages() -> set[str]:
    """Returns the names of the packages that the interpreter has itself."""
    bundled = [line.partition("==")[0] for line in lines_with_includes(Path(__file__).with_name("bundled.txt"), set())]
    return {normalized(name) for name in OWN.split() + bundled}


def lines_with_includes(path: Path, done: set[Path]) -> list[str]:
    """Returns a requirements file's lines without comments. A local file named with -r takes that line's place."""
    if path.resolve() in done:
        return []
    done.add(path.resolve())
    data = path.read_bytes()
    text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig", "replace")
    lines = []
    for line in re.sub(r"(?m)(^|\s)#.*", "", re.sub(r"\\\r?\n", " ", text)).splitlines():
        named = re.match(r"\s*(?:-r|--requirement)[ =]*(\S+)", line)
        is_local = named and (path.parent / named[1]).is_file()
        lines += lines_with_includes(path.parent / named[1], done) if named and is_local else [line.strip()]
    return list(filter(None, lines))


def requirement(line: str) -> Any:
    """Returns a line as packaging's `Requirement`, or None if it is not one."""
    packaging = importlib.import_module("pip._vendor.packaging.requirements")
    try:
        return packaging.Requirement(re.sub(r"\s--hash.*", "", line))
    except packaging.InvalidRequirement:
        return None


class Installer:
    def __init__(self, version: str, requirements: Path, target: Path, work: Path) -> None:
        self.requirements, self.target, self.work = requirements, target, work
        self.lines = lines_with_includes(requirements, set()) if requirements.is_file() else []
        pinned = [one for one in map(requirement, self.lines) if one and "==" in str(one.specifier)]
        self.pip = SandboxPip(version, work, provided_packages(), pinned)
        self.warnings: list[str] = []
        self.is_final = True

    def forgive(self, unlisted: list[str]) -> None:
        """Has the rest installed when a requirement cannot be, and leaves out what could never be used."""
        listed = {normalized(one.name) for one in map(requirement, self.lines) if one}
        usable = [name for name in unlisted if normalized(name) not in listed]
        for line in self.lines:
            wanted = requirement(line)
            is_option = line.startswith("-") and not re.match("-e|--editable|-r|--requirement", line)
            if wanted or is_option or re.search(r"\.whl(\s|$)", line):
                usable.append(line)
                is_hashed = "--hash" in line
                if wanted and not is_hashed:
                    name = normalized(wanted.name)
                    usable += NEVER_USABLE.get(name, "").split()
                    usable += filter(None, (EXTRAS.get((name, normalized(extra))) for extra in wanted.extras))
            else:
                self.warnings.append(f"`{line}` is not installed: only packages from an index, and wheels, can be")
        self.pip.left_out |= NEVER_USABLE.keys()
        self.pip.on_failure = self.note_failure
        # pip looks for a wheel from the working directory, and for these from the file that names them.
        place = self.requirements.parent
        usable = [
            f'{named[1]} "{(place / named[2]).resolve().as_uri()}"'
            if (named := re.fullmatch(r"(-c|--constraint|-f|--find-links)[ =]*(\S+)", line))
            and (place / named[2]).exists()
            else line
            for line in usable
        ]
        self.requirements = self.work / "requirements.txt"
        self.requirements.write_text("\n".join(usable), "utf-8")

    def note_failure(self, wanted: str, why: str) -> None:
        if self.pip.unreachable:
            self.is_final = False
            why = f"{' and '.join(self.pip.unreachable)} cannot be reached; the next run will try again"
        self.warnings.append(f"{wanted} is not installed: {why}")

    def warn_if_held_back(self, packages: list[metadata.Distribution]) -> None:
        """Warns of each package that is older than the requirements allow."""
        lines = [*self.lines, *(line for package in packages for line in package.requires or ())]
        wanted = list(filter(None, map(requirement, lines)))
        for package in packages:
            name = package.metadata["Name"]
            own = [one for one in wanted if normalized(one.name) == normalized(name)]
            # A requirement that the installed version does not meet has a marker that is false.
            own = [one for one in own if one.specifier.contains(package.version, prereleases=True)]
            versions = self.pip.releases.get(normalized(name), [])
            if package.version not in versions or any(one.url for one in own):
                continue
            newest = next(version for version in versions if all(version in one.specifier for one in own))
            if newest != package.version:
                self.warnings.append(
                    f"{name} {package.version} is installed in place of {newest}, which lacks a wheel or needs what "
                    f"cannot be had; write {name}=={package.version} to accept that"
                )

    def remove(self, package: metadata.Distribution, pattern: str) -> None:
        for file in package.files or ():
            path = (self.target / file).resolve()
            if self.target.resolve() in path.parents and re.search(pattern, str(file)):
                path.unlink(missing_ok=True)

    def run(self) -> None:
        self.pip.install(self.requirements, self.target)
        packages = sorted(metadata.distributions(path=[str(self.target)]), key=lambda one: one.metadata["Name"])
        self.warn_if_held_back(packages)
        listing = []
        for package in [package for package in packages if not is_pure(package)]:
            reason, modules = (
                f"{package.metadata['Name']} {package.version} has only native builds",
                top_modules(package.files or ()),
            )
            if has_fallback(package.metadata["Name"], package.files or ()):
                self.remove(package, r"\.so($|\.)")
            elif modules:
                self.remove(package, r"^(?![^/]*\.dist-info/)")
                listing += stand_in_lines(modules, reason)
                self.warnings.append(f"{reason}: it can be imported, but fails when it is used")
        (self.target / "native.txt").write_text("".join(listing), "utf-8")
        # Scripts begin with the path of this machine's Python, and that of a local wheel is noted too.
        shutil.rmtree(self.target / "bin", ignore_errors=True)
        for origin in self.target.glob("*.dist-info/direct_url.json"):
            origin.unlink()


def main() -> None:
    target, report, version, requirements, owner, *unlisted = sys.argv[1:]
    with tempfile.TemporaryDirectory() as work:
        installer = Installer(version, Path(requirements), Path(target), Path(work))
        os.chdir(Path(requirements).parent)
        if owner == "scrapy":
            installer.forgive(unlisted)
        installer.run()
    Path(report).write_text(json.dumps({"warnings": installer.warnings, "is_final": installer.is_final}), "utf-8")


if __name__ == "__main__":
    main()
