{"features": [
{"number": 1, "class": "Book", "title": "Café \"x\" <&>\n", "price": "$1.50", "tags": ["a", "b,c"], "day": "2020-01-02T03:04:05"},
{"number": 2, "class": "dict", "title": "plain", "price": "3"},
{"number": 3, "class": "dict", "title": "日本", "price": 1.5, "tags": [1, 2], "day": "2020-01-02", "more": {"k": [null, true, {"s": ["x"]}], "b": {"title": "in", "price": 2}}},
{"number": 4, "class": "Map", "title": "map", "price": [1, 1]},
{"number": 5, "class": "dict", "title": "nan", "price": NaN, "tags": [], "day": null, "more": 1000000000000000000000000000000}
]}
