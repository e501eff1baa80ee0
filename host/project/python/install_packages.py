"""Installs a plugin's requirements for the sandbox, with the user's own Python and pip.

    install_packages.py PYTHON_VERSION REQUIREMENTS TARGET WARNINGS

Versions are resolved as for Linux, native wheels included, so that a native dependency holds no package back. Each
native package is then replaced by the pure wheel of its version, or else listed in TARGET/native.txt for the SDK.
"""

from __future__ import annotations

import importlib
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

LINUX = [f"--platform=manylinux{kind}_x86_64" for kind in ("2014", *(f"_2_{minor}" for minor in range(17, 42)))]
PURE = ["--platform=any", "--implementation=py"]
INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links|--trusted-host|--no-index)\b[ =]*(\S*)")


def refuse_programs(event: str, details: tuple[Any, ...]) -> None:
    """pip builds a folder, a repository or a source archive even when it is told to take wheels alone."""
    if event == "subprocess.Popen" and Path(details[0] or "").stem != "keyring":
        raise PermissionError("only wheels are installed, since building a package would run its code")


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_pure(package: metadata.Distribution) -> bool:
    return bool(re.search(r"(?m)^Tag: .*-any\s*$", package.read_text("WHEEL") or ""))


def top_modules(package: metadata.Distribution) -> set[str]:
    """Returns the outermost modules and packages. A namespace is not among them, since others share it."""
    files = {file.parts for file in package.files or () if file.suffix in (".py", ".so")}
    found = set()
    for parts in files:
        depth = next((end for end in range(1, len(parts)) if (*parts[:end], "__init__.py") in files), len(parts))
        names = [*parts[: depth - 1], parts[depth - 1].split(".")[0]]
        if all(name.isidentifier() for name in names):
            found.add(".".join(names))
    return found


def read_with_includes(path: Path, done: set[Path]) -> str:
    """Returns a requirements file's text, followed by that of the local files that it names with -r."""
    if path.resolve() in done or not path.is_file():
        return ""
    done.add(path.resolve())
    text = path.read_text("utf-8-sig", "replace").replace("\\\n", " ")
    names = re.findall(r"(?m)^\s*(?:-r|--requirement)[ =]*(\S+)", text)
    return "\n".join([text, *(read_with_includes(path.parent / name, done) for name in names)])


class Installer:
    def __init__(self, version: str, requirements: Path, target: Path) -> None:
        self.version, self.requirements, self.target = version, requirements, target
        text = read_with_includes(requirements, set())
        self.hashes = re.findall(r"--hash[ =]\S+", text)
        self.lines = [re.sub(r"(^|\s)(#|--hash).*", "", line).strip() for line in text.splitlines()]
        options = filter(None, map(INDEX_OPTION.match, self.lines))
        self.index = [word for option in options for word in option.groups() if word]

    def pip(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, __file__, "pip", *words, "--python-version", self.version]
        command += ["--disable-pip-version-check", "--no-input"]
        return subprocess.run(command, cwd=self.requirements.parent, capture_output=True, text=True, errors="replace")

    def install(self, target: Path, *words: str) -> subprocess.CompletedProcess[str]:
        return self.pip("install", "--quiet", "--no-compile", "--only-binary=:all:", "--target", str(target), *words)

    def held_back(self, packages: list[metadata.Distribution]) -> list[str]:
        """Returns a warning for each package that is older than the requirements allow."""
        packaging = importlib.import_module("pip._vendor.packaging.requirements")
        wanted = []
        for line in (*self.lines, *(line for package in packages for line in package.requires or ())):
            try:
                wanted.append(packaging.Requirement(line))
            except packaging.InvalidRequirement:
                continue

        def check(package: metadata.Distribution) -> str | None:
            name = package.metadata["Name"]
            own = [one for one in wanted if normalized(one.name) == normalized(name)]
            # A requirement that the installed version does not meet has a marker that is false.
            own = [one for one in own if one.specifier.contains(package.version, prereleases=True)]
            if any(one.url or re.search(r"==[^*,]+(,|$)", str(one.specifier)) for one in own):
                return None
            listing = self.pip("index", "versions", name, *self.index, *LINUX).stdout
            versions = "".join(re.findall(r"Available versions: (.*)", listing)).split(", ")
            if package.version not in versions:
                return None
            newest = next(version for version in versions if all(version in one.specifier for one in own))
            if newest == package.version:
                return None
            return (
                f"{name} {package.version} is installed in place of {newest}, which lacks a wheel for Python "
                f"{self.version} or needs what cannot be had; write {name}=={package.version} to accept that"
            )

        with ThreadPoolExecutor(4) as pool:
            return list(filter(None, pool.map(check, packages)))

    def replace_native(self, package: metadata.Distribution) -> set[str]:
        """Removes a native package's code. Returns its modules, or none if a pure wheel has taken its place."""
        name, version, modules = package.metadata["Name"], package.version, top_modules(package)
        pure = self.target.with_name(f"pure-{normalized(name)}")
        pinned = pure.with_suffix(".txt")
        pinned.write_text(" ".join([f"{name}=={version}", *self.hashes]), "utf-8")
        has_pure = self.install(pure, *PURE, *self.index, "--no-deps", "-r", str(pinned)).returncode == 0
        for file in package.files or ():
            path = (self.target / file).resolve()
            if self.target.resolve() in path.parents and not file.parts[0].endswith(".dist-info"):
                path.unlink(missing_ok=True)
        if has_pure:
            shutil.copytree(pure, self.target, dirs_exist_ok=True)
        return set() if has_pure else modules

    def run(self) -> list[str]:
        """Returns the warnings."""
        installed = self.install(self.target, *LINUX, "-r", str(self.requirements))
        if installed.returncode:
            sys.exit(installed.stderr)
        packages = sorted(metadata.distributions(path=[str(self.target)]), key=lambda one: one.metadata["Name"])
        warnings, native = self.held_back(packages), []
        for package in [package for package in packages if not is_pure(package)]:
            label = f"{package.metadata['Name']} {package.version}"
            if modules := self.replace_native(package):
                native += [f"{module} {label}\n" for module in sorted(modules)]
                warnings.append(f"{label} has only native builds: it can be imported, but fails when it is used")
        (self.target / "native.txt").write_text("".join(native), "utf-8")
        # Scripts begin with the path of this machine's Python, and that of a local wheel is noted too.
        shutil.rmtree(self.target / "bin", ignore_errors=True)
        for origin in self.target.glob("*.dist-info/direct_url.json"):
            origin.unlink()
        return warnings


def main() -> None:
    if sys.argv[1] == "pip":
        del sys.argv[1]
        sys.addaudithook(refuse_programs)
        runpy.run_module("pip", run_name="__main__", alter_sys=True)
    else:
        version, requirements, target, warnings = sys.argv[1:]
        Path(warnings).write_text("\n".join(Installer(version, Path(requirements), Path(target)).run()), "utf-8")


if __name__ == "__main__":
    main()
