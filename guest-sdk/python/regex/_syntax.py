"""This module rewrites the syntax that only `regex` has as that of `re`."""

import functools
import itertools
import re
import unicodedata
from typing import Any

#: `\G` is written as a look at the start of the string from this far on, which the compiler then changes.
ANCHOR_DISTANCE = 0x7A5B3C1

#: Beyond this, Unicode has only tags, variation selectors and private use.
_END = 0x33480
_ESCAPE = r"\\[pP](?:\{[^}]*\}|\w)|\\N\{[^}]*\}|\\."
_POSIX = r"\[:\^?\w+:\]"
_TOKEN = re.compile(
    rf"\[\^?\]?(?:{_POSIX}|\\.|[^\]\\])*\]|{_ESCAPE}|\(\?<(?=\w)|\(\?V[01]\)|\{{[\d<=+,]*[deis][\ddeis<=+,]*\}}",
    re.DOTALL,
)
_MEMBER = re.compile(rf"{_POSIX}|{_ESCAPE}|\[|&&|\|\||~~|--", re.DOTALL)
_DISPUTED = ("Mn", "Mc", "Me", "No", "Pc")
_WORD = "L M Nd Nl Pc \u200c \u200d"
#: Each property is a list of general categories and single characters.
_PROPERTIES = {
    **dict.fromkeys(("alpha", "alphabetic"), "L Nl Mc"),
    **dict.fromkeys(("upper", "uppercase", "uppercaseletter"), "Lu"),
    **dict.fromkeys(("lower", "lowercase", "lowercaseletter"), "Ll"),
    **dict.fromkeys(("digit", "decimalnumber"), "Nd"),
    **dict.fromkeys(("space", "whitespace"), "Z \t \n \v \f \r \x85"),
    **{"letter": "L", "mark": "M", "number": "N", "punctuation": "P", "symbol": "S", "separator": "Z", "other": "C"},
    **{"currencysymbol": "Sc", "nonspacingmark": "Mn", "dashpunctuation": "Pd", "control": "Cc", "cntrl": "Cc"},
    **{"alnum": "L Nl Mc Nd", "punct": "P", "blank": "Zs \t", "word": _WORD, "l&": "Lu Ll Lt", "lc": "Lu Ll Lt"},
    "xdigit": " ".join("0123456789abcdefABCDEF"),
}
_CATEGORY = re.compile("l[ultmo]?|m[nce]?|n[dlo]?|p[cdseifo]?|s[mcko]?|z[slp]?|c[cfson]?")
_SCRIPTS = (
    "arabic armenian bengali cyrillic devanagari georgian greek han hangul hebrew hiragana katakana latin tamil thai"
)


#: A text's alphabet is None if it is ASCII. Otherwise it holds those characters, of the text's blocks of Unicode, that
#: only one of `re` and `regex` counts as part of a word.
Alphabet = str | None


def alphabet_of(string: Any) -> Alphabet:
    if not isinstance(string, str) or string.isascii():
        return None
    blocks = {ord(one) >> 7 for one in set(string) if one in _disputed(ord(one) >> 7)}
    return "".join(map(_disputed, sorted(blocks)))


@functools.cache
def _disputed(block: int) -> str:
    characters = map(chr, range(max(block << 7, 0x80), (block + 1) << 7))
    return "".join(one for one in characters if unicodedata.category(one) in _DISPUTED or one in "\u200c\u200d")


def unsupported(what: str, pattern: Any = None) -> re.error:
    return re.error(f"{what} is not supported: the sandbox's regex runs on Python's re", pattern)


@functools.cache
def _categories(end: int) -> list[str]:
    return [*map(unicodedata.category, map(chr, range(end)))]


def _in_script(script: str, end: int) -> list[bool]:
    """Python has no table of scripts, but the name of nearly every character starts with its script's."""
    starts = ("CJK UNIFIED", "CJK COMPATIBILITY IDEO", "CJK RADICAL", "KANGXI") if script == "han" else script.upper()
    names = (
        unicodedata.name(chr(code), "").removeprefix("FULLWIDTH ").removeprefix("HALFWIDTH ") for code in range(end)
    )
    return [name.startswith(starts) for name in names]


@functools.cache
def _members(written: str, end: int) -> str:
    """Returns what goes between brackets for a property, of the characters below `end`. A leading `^` negates it."""
    name = re.sub(r"[\s_^-]|^.*[=:]", "", written.lower())
    name = name.removeprefix("is") if name[2:] in _SCRIPTS.split() else name
    if name in _SCRIPTS.split():
        held = _in_script(name, end)
    elif listed := _PROPERTIES.get(name) or _CATEGORY.fullmatch(name) and name.capitalize():
        parts = listed.split(" ")
        singles = [part for part in parts if name == "xdigit" or not part.isalpha()]
        wanted = {one for one in set(_categories(end)) if one.startswith(tuple({*parts} - {*singles}))}
        held = [*map(wanted.__contains__, _categories(end))]
        for code in (code for code in map(ord, singles) if code < end):
            held[code] = True
    else:
        raise unsupported(f"the property {written}")
    ranges, start = [], 0
    for is_held, run in itertools.groupby(held):
        stop = start + len([*run])
        if is_held != written.startswith("^"):
            ranges.append(f"\\U{start:08x}-\\U{0x10FFFF if stop == _END else stop - 1:08x}")
        start = stop
    return "".join(ranges) or r"\U0010ffff"


def _property_in(token: str) -> str | None:
    """Returns the property that an escape or a POSIX class stands for, if `re` does not have it."""
    if token.startswith("[:"):
        return token[2:-2]
    if token[:2] in (r"\p", r"\P"):
        return ("^" * (token[1] == "P") + token[2:].strip("{}")).removeprefix("^^")
    return "blank" if token == r"\h" else None


def _with_words(characters: str, alphabet: Alphabet) -> str:
    """Returns a set in which `\\w` and `\\W` have the meaning that `regex` gives them."""
    if not alphabet:
        return characters
    numerals = "".join(one for one in alphabet if unicodedata.category(one) == "No")
    # NUL keeps a set from being empty, and is never one of the alphabet.
    meanings = {r"\w": "".join(one for one in alphabet if one not in numerals) + r"\x00", r"\W": numerals + r"\x00"}
    disputed = re.sub(r"(?s)\\.", lambda escape: meanings.get(escape[0], escape[0]), characters)
    return characters if disputed == characters else f"(?:(?![{alphabet}]){characters}|(?=[{alphabet}]){disputed})"


def for_re(pattern: Any, alphabet: Alphabet, *, is_nesting: bool) -> Any:
    """Returns a pattern that means the same to `re`, for a text in this alphabet. In version 1, sets nest."""
    if isinstance(pattern, bytes):
        source = for_re(pattern.decode("latin-1"), alphabet, is_nesting=is_nesting)
        return source.replace(r"\U000000", r"\x").encode("latin-1")
    end = 0x80 if alphabet is None else _END

    def member(found: re.Match[str]) -> str:
        token = found[0]
        if name := _property_in(token):
            return _members(name, end)
        if token[0] != "\\" and (is_nesting or "(?V1)" in pattern):
            raise unsupported("an operation on sets", pattern)
        return token if token[0] == "\\" else token[:-1] + "\\" + token[-1]

    def rewritten(found: re.Match[str]) -> str:
        token = found[0]
        if token[0] == "[":
            return _with_words("[" + _MEMBER.sub(member, token[1:]), alphabet)
        if alphabet and token in (r"\w", r"\W"):
            return _with_words(f"[{token}]", alphabet)
        if name := _property_in(token):
            return f"[{_members(name, end)}]"
        if token[0] == "{" and "<" in token or token in ("{e}", "{i}", "{d}", "{s}"):
            raise unsupported("fuzzy matching", pattern)
        if token in (r"\K", r"\X", r"\L"):
            raise unsupported(token, pattern)
        if token in _SPELLED or alphabet and token in _EDGES:
            return _TOKEN.sub(rewritten, (_SPELLED | _EDGES)[token])
        return token

    return _TOKEN.sub(rewritten, pattern)


_EDGES = {r"\b": r"(?:\m|\M)", r"\B": r"(?!\m|\M)"}
_SPELLED = {
    r"\m": r"(?:(?<!\w)(?=\w))",
    r"\M": r"(?:(?<=\w)(?!\w))",
    r"\R": r"(?>\r\n|[\n-\r\x85\u2028\u2029])",
    r"\G": rf"(?<=\A(?s:.){{{ANCHOR_DISTANCE}}})",
    "(?<": "(?P<",
    "(?V0)": "",
    "(?V1)": "",
}
