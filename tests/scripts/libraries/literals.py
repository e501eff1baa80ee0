"""These checks pass with chompjs 1.4.1 too."""

import json
import random
from unittest import TestCase

from chompjs import parse_js_object, parse_js_objects

raises = TestCase().assertRaises


def check_javascript_is_read():
    script = "/* [0] */ x = {a: 0x1F, 'b': [.5, 'it\\'s', `\"`,], 3: undefined, c: f(1, 2), // note\n d: null }"
    assert parse_js_object(script) == {"a": 31, "b": [0.5, "it's", '"'], "3": "undefined", "c": "f(1, 2)", "d": None}
    assert parse_js_object("[null,1]") == ["null", 1]


def check_options_and_errors():
    assert parse_js_object('{\\"a\\": 1}', unicode_escape=True) == {"a": 1}
    assert parse_js_object("['a\nb', 1.5]", loader_kwargs={"strict": False, "parse_float": str}) == ["a\nb", "1.5"]
    assert [*parse_js_objects("[] {a} {b: [1]} [2]", omitempty=True)] == [{"b": [1]}, [2]]
    for script in ("", "none", "{a: 1", "{a: 'x}"):
        raises(ValueError, parse_js_object, script)


def value_and_source(chance, depth):
    if depth and chance.random() < depth / 3:
        value = chance.choice([None, True, -1, 2.5, "", "a\\'\"]\n//", "é"])
        return value, json.dumps(value)
    parts = [value_and_source(chance, depth + 1) for _ in range(chance.randrange(4))]
    gap = chance.choice([" ", "  /* ] */ ", "  // }\n"])
    if chance.random() < 0.5:
        return [value for value, _ in parts], "[" + "".join(f"{source},{gap}" for _, source in parts) + "]"
    fields = "".join(f"k{place}:{gap}{source},{gap}" for place, (_, source) in enumerate(parts))
    return {f"k{place}": value for place, (value, _) in enumerate(parts)}, "{" + fields + "}"


def check_any_literal_comes_back():
    for seed in range(300):
        value, source = value_and_source(random.Random(seed), 0)
        assert parse_js_object(f"x = {source};") == value, source
