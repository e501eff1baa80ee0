"""This module reads a curl command, as a browser's "Copy as cURL" writes it."""

import argparse
import shlex
import warnings
from http.cookies import SimpleCookie
from typing import Any, NoReturn

from w3lib.http import basic_auth_header

from .url import add_http_if_no_scheme


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(prog="curl", add_help=False)
        self.add_argument("url")
        self.add_argument("-X", "--request")
        self.add_argument("-u", "--user")
        for names in ("-H --header", "-b --cookie", "-d --data --data-raw"):
            self.add_argument(*names.split(), action="append", default=[])
        # These change only what curl prints, or what every request does anyway.
        for names in ("--compressed", "-s --silent", "-v --verbose", "-# --progress-bar"):
            self.add_argument(*names.split(), action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"the curl command cannot be read: {message}")


def curl_to_request_kwargs(curl_command: str, ignore_unknown_options: bool = True) -> dict[str, Any]:
    """Returns the arguments of `Request` for a command. Unknown options give a warning, or else an error."""
    program, *words = shlex.split(curl_command) or [""]
    if program != "curl":
        raise ValueError('A curl command must start with "curl"')
    options, unknown = _Parser().parse_known_args(words)
    if unknown:
        problem = f"Unrecognized options: {', '.join(unknown)}"
        if not ignore_unknown_options:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=2)
    lines = [(name.strip(), value.strip()) for name, _, value in (line.partition(":") for line in options.header)]
    headers: list[tuple[str, Any]] = [line for line in lines if line[0].lower() != "cookie"]
    if options.user:
        headers.append(("Authorization", basic_auth_header(*options.user.partition(":")[::2])))
    # A `-b` with no `=` names a file.
    jars = [value for name, value in lines if name.lower() == "cookie"] + [one for one in options.cookie if "=" in one]
    # The shell's `$'…'` quoting leaves a `$`.
    body = "&".join(part.removeprefix("$") for part in options.data)
    arguments = {
        "method": (options.request or ("POST" if body else "GET")).upper(),
        "url": add_http_if_no_scheme(options.url),
        "headers": headers,
        "cookies": {name: morsel.value for jar in jars for name, morsel in SimpleCookie(jar).items()},
        "body": body,
    }
    return {name: value for name, value in arguments.items() if value}
