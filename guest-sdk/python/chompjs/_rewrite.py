"""This module rewrites a JavaScript literal as JSON, by the rules that chompjs 1.4.1 is seen to follow.

It checks no grammar: what makes no sense is left for the JSON loader to refuse.
"""

import re

_GAP = r"(?:\s++|//[^\n]*+|/\*.*?(?:\*/|\Z))*+"
_START = re.compile(r"(?:[^\[{/]++|//[^\n]*+|/\*.*?(?:\*/|\Z)|/)*+(?=[\[{])", re.DOTALL)
#: A keyword is read as one unless the character after the next is part of a word, so `[null,1]` starts with a string.
_KEYWORD = r"(?:true|false|null|NaN)(?!.\w)"
#: Each match is a run of what is already JSON, and then one token that needs a look. That keeps Python's loop short.
_STEP = re.compile(
    rf"""
    ((?: "[^"\\]*+(?:\\[^'][^"\\]*+)*+" | :\s*+ | ,\s*+(?![\]}}/]) | {_KEYWORD}
       | -?(?:0|[1-9]\d*+)(?:\.\d++)?+(?=[,\]}}]) )*+)
    {_GAP}
    (?: (?P<name>(?!{_KEYWORD})[A-Za-z_$][\w$]*+)(?=[:,\]}}])
      | (?P<open>[\[{{]) | (?P<close>[\]}}]) | (?P<comma>,{_GAP}) | (?P<plain>:|{_KEYWORD})
      | (?P<string>'[^'\\]*+(?:\\.[^'\\]*+)*+' | "[^"\\]*+(?:\\.[^"\\]*+)*+" | `[^`\\]*+(?:\\.[^`\\]*+)*+`)
      | (?P<number>(?=[\d.-])) | (?P<code>(?=[^'"`)>])) | (?P<fault>) )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_NUMBER = re.compile(
    r"(-?)\s*(?:0[xX]([\da-fA-F]+)|0[oO]([0-7]+)|0[bB]([01]+)|0([0-7]+)(?![\d.])|0*((?:\d|\.(?=\d))[\d._eE+-]*))",
    re.ASCII,
)
_IN_STRING = re.compile(r"""\\.|\"""", re.DOTALL)
_IN_CODE = re.compile(r"""=>|['"`,:<>(){}\[\]]""")
_REQUOTED = {"\\'": "'", '"': '\\"'}


class Unreadable(ValueError):
    def __init__(self, position: int) -> None:
        super().__init__(f"Error parsing input near character {position}")
        self.position = position


def next_start(script: str, position: int) -> int | None:
    """Returns where the next opening bracket is, outside comments."""
    return found.end() if (found := _START.match(script, position)) else None


def _number(script: str, start: int) -> tuple[str, int]:
    if (found := _NUMBER.match(script, start)) is None:
        raise Unreadable(start)
    sign, *in_bases, decimal = found.groups()
    for digits, base in zip(in_bases, (16, 8, 2, 8), strict=True):
        if digits:
            return f"{sign}{int(digits, base)}", found.end()
    digits = decimal.replace("_", "").lower()
    return sign + "0" * digits.startswith(".") + digits + "0" * digits.endswith("."), found.end()


def _code(script: str, start: int) -> tuple[str, int]:
    """Returns as a string all up to the next comma, colon or closing bracket that is not inside brackets."""
    depth, quote = 0, ""
    for found in _IN_CODE.finditer(script, start):
        mark = found[0]
        if mark in "'\"`":
            quote = "" if mark == quote else quote or mark
        elif mark in "([{<":
            depth += 1
        elif mark in ")]}>" and depth:
            depth -= not quote
        elif mark in ")]}>" or mark in ",:" and not quote and not depth:
            source = script[start : found.start()].rstrip(" \t\n\r\f\v")
            return '"' + source.replace("\\", "\\\\").replace('"', '\\"') + '"', found.start()
    raise Unreadable(len(script))


def as_json(script: str, position: int) -> tuple[str, int]:
    """Returns the literal whose opening bracket is at `position`, and where it ends."""
    out: list[str] = []
    brackets: list[str] = []
    step, write = _STEP.match, out.append
    while True:
        found = step(script, position)
        assert found is not None
        kind, position = found.lastgroup, found.end()
        run, token = found[1], found[kind or 0]
        if run:
            write(run)
        if kind == "name":
            token = f'"{token}"'
        elif kind == "string":
            token = token[1:-1]
            if '"' in token or "\\'" in token:
                token = _IN_STRING.sub(lambda part: _REQUOTED.get(part[0], part[0]), token)
            token = f'"{token}"'
        elif kind == "open":
            brackets.append(token)
        elif kind == "close":
            brackets.pop()
            if not brackets:
                return "".join(out) + token, position
        elif kind == "comma":
            if script.startswith(("]", "}"), position):
                continue
            token = ","
        elif kind == "fault":
            raise Unreadable(len(script) if script.startswith(("'", '"', "`"), position) else position)
        elif kind != "plain":
            is_key = brackets[-1] == "{" and out[-1].rstrip()[-1] in "{,"
            token, position = (_number if kind == "number" and not is_key else _code)(script, position)
        write(token)
