"""These checks pass with regex 2026.12.32 too."""

import random
import re
from unittest import TestCase

import regex


def check_properties():
    assert regex.findall(r"\p{Lu}\p{Ll}+", "Ab Éé ab") == ["Ab", "Éé"]
    assert regex.sub(r"[^\p{L}[:digit:]]+", "_", "a-1 я") == "a_1_я"
    assert regex.findall(r"\p{Han}+|\P{L}", "a中文!") == ["中文", "!"]
    assert regex.findall(r"\b\w+\b", "मार्च x²") == ["मार्च", "x"]


def check_other_syntax():
    assert regex.match(r"(?<n>a)\h", "A\t", regex.I)["n"] == "A"
    assert regex.match(r"(?P<n>a)|(?P<n>b)", "b").groups() == ("b",)
    assert regex.findall(r"\d\d", "123", overlapped=True) == ["12", "23"]
    assert regex.compile(r".*?(?:\G|-)b").match("ab-b", 1).span() == (1, 2)
    TestCase().assertRaises(regex.error, regex.compile, "(")


def check_a_look_behind_may_vary_in_length():
    for seed in range(150):
        chance = random.Random(seed)
        behind = "".join(chance.choices(["a", "b?", "(?:a|bb)", "[ab]{1,3}", "c*", "(?:ab?)?"], k=3))
        text = "".join(chance.choices("abc", k=12))
        ends = [end for end in range(len(text) + 1) if re.search(f"{behind}$", text[:end])]
        assert [found.start() for found in regex.finditer(f"(?<={behind})", text)] == ends, (behind, text)
