"""This module runs the user's pip in this process, so that it chooses packages for the sandbox and builds none.

pip has no options for that, so five of its functions are wrapped. They are alike in pip 23.0 and 26.3.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from source_archives import as_wheel

LINUX = [f"--platform=manylinux{kind}_x86_64" for kind in ("2014", *(f"_2_{minor}" for minor in range(17, 42)))]


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def refuse_programs(event: str, details: tuple[Any, ...]) -> None:
    """pip builds a folder, a repository or a source archive even when it is told to take wheels alone."""
    if event == "subprocess.Popen" and Path(details[0] or "").stem != "keyring":
        raise PermissionError("only wheels are installed, since building a package would run its code")


def internal(module: str) -> Any:
    return importlib.import_module(f"pip._internal.{module}")


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function with one that is given the original first."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *given, **named: wrapper(original, *given, **named)))


class SandboxPip:
    def __init__(self, version: str, work: Path, left_out: set[str], pinned: list[Any]) -> None:
        self.version, self.work, self.left_out, self.pinned = version, work, left_out, pinned
        #: If this is set, it is told of each requirement that cannot be met and why, and the rest are installed.
        self.on_failure: Callable[[str, str], None] | None = None
        #: These are the final releases of each package that pip has looked up, the newest first.
        self.releases: dict[str, list[str]] = {}
        #: These hosts gave no answer, each with its error.
        self.unreachable: dict[str, Exception] = {}
        self._candidates: dict[str, list[Any]] = {}

    def _tags(self, original: Any, **target: Any) -> list[Any]:
        """Prefers a pure wheel. Native code is never run, so a wheel for an older Python does as well as any."""
        older = [original(**{**target, "version": f"3{minor}"}) for minor in range(int(self.version[2:]), 5, -1)]
        return sorted(dict.fromkeys(tag for tags in older for tag in tags), key=lambda tag: tag.platform != "any")

    def _request(self, original: Any, session: Any, method: str, url: str, *given: Any, **named: Any) -> Any:
        """Gives up on a host after one round of retries. pip would take its silence for the lack of each package."""
        host = urlsplit(url).hostname or ""
        if host in self.unreachable:
            raise self.unreachable[host]
        try:
            return original(session, method, url, *given, **named)
        except Exception as error:
            if host:
                self.unreachable[host] = error
            raise

    def _dependencies(self, original: Any, *given: Any, **named: Any) -> list[Any]:
        return [wanted for wanted in original(*given, **named) if wanted.project_name not in self.left_out]

    def _wheels(self, original: Any, finder: Any, project_name: str) -> list[Any]:
        """Returns a package's wheels, and one made from source for its newest or pinned release if that has none."""
        name = normalized(project_name)
        if name in self._candidates:
            return self._candidates[name]
        any_format = copy.copy(finder)
        any_format.format_control = type(finder.format_control)()
        found = original(any_format, project_name)
        final = sorted({one.version for one in found if not one.version.is_prerelease and not one.link.is_yanked})
        self.releases[name] = [str(version) for version in reversed(final)]
        pins = [one.specifier for one in self.pinned if normalized(one.name) == name]
        wanted = final[-1:] + [version for version in final if any(str(version) in pin for pin in pins)][-1:]
        wheels = self._candidates[name] = [one for one in found if one.link.is_wheel]
        for source in found:
            if source.version in wanted and all(wheel.version != source.version for wheel in wheels):
                link = source.link
                archive = finder._link_collector.session.get(link.url_without_fragment).content
                digest = (link.hash_name, link.hash) if link.hash else None
                if wheel := as_wheel(archive, digest, name, str(source.version), self.work):
                    made = type(link)(wheel.as_uri(), requires_python=link.requires_python)
                    wheels.append(type(source)(source.name, str(source.version), made))
        return wheels

    def _resolve(self, original: Any, resolver: Any, root_reqs: list[Any], **options: Any) -> Any:
        wanted = [one for one in root_reqs if normalized(one.name or "") not in self.left_out]
        if self.on_failure is None:
            return original(resolver, wanted, **options)
        logging.disable()
        with contextlib.suppress(Exception):
            return original(resolver, wanted, **options)
        kept = [one for one in wanted if one.constraint]
        for one in [one for one in wanted if not one.constraint]:
            try:
                original(resolver, [*kept, one], **options)
            except Exception as error:
                why = str(error).strip().splitlines()[0]
                is_conflict = "ResolutionImpossible" in why
                self.on_failure(
                    str(one.req or one.link),
                    "it conflicts with another, or needs what has no wheel" if is_conflict else why,
                )
            else:
                kept.append(one)
        return original(resolver, kept, **options)

    def install(self, requirements: Path, target: Path) -> None:
        """Installs what a file lists, or else exits with pip's account of why not."""
        sys.addaudithook(refuse_programs)
        # pip's modules import each other in a circle, which only works from this end.
        internal("commands.install")
        wrap(internal("models.target_python"), "get_supported", self._tags)
        wrap(internal("network.session").PipSession, "request", self._request)
        wrap(internal("index.package_finder").PackageFinder, "find_all_candidates", self._wheels)
        wrap(internal("resolution.resolvelib.provider").PipProvider, "get_dependencies", self._dependencies)
        wrap(internal("resolution.resolvelib.resolver").Resolver, "resolve", self._resolve)
        words = [
            "install",
            "--quiet",
            "--no-compile",
            "--only-binary=:all:",
            "--disable-pip-version-check",
            "--no-input",
        ]
        words += ["--python-version", self.version, *LINUX, "--target", str(target), "-r", str(requirements)]
        # An old release often names the Pythons that it was tested on, and nothing of it is built.
        words += ["--ignore-requires-python"] if self.on_failure else []
        if status := internal("cli.main").main(words):
            sys.exit(status)
