"""This module reads feeds: XML by the node, and CSV by the row."""

import csv
import io
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from wit_world.imports import elements

from ..http import Response, TextResponse
from ..selector import Selector
from . import _xml
from .python import to_bytes, to_unicode

logger = logging.getLogger(__name__)

Source = Response | str | bytes


def _body_or_str(obj: Source, unicode: bool = True) -> Any:
    if not isinstance(obj, Source):
        raise TypeError(f"Object {obj!r} must be Response or str or bytes, not {type(obj).__name__}")
    if unicode and isinstance(obj, TextResponse):
        return obj.text
    return (to_unicode if unicode else to_bytes)(obj.body if isinstance(obj, Response) else obj)


def xmliter_lxml(obj: Source, nodename: str, namespace: str | None = None, prefix: str = "x") -> Iterator[Selector]:
    """Yields each element with this name as a document of its own, in which `prefix` stands for `namespace`."""
    tree = _xml.parse(_body_or_str(obj, unicode=isinstance(obj, TextResponse | str)))
    test = "name()=$name" if ":" in nodename and not namespace else "local-name()=$name and namespace-uri()=$space"
    bindings = json.dumps({"variables": {"name": nodename, "space": namespace or ""}})
    for node in _xml.select(tree, [0], f"//*[{test}]", bindings):
        (markup,) = elements.markup(tree.hosted([node]), elements.Method.XML)
        yield Selector(text=markup, type="xml", namespaces={prefix: namespace} if namespace else None)


xmliter = xmliter_lxml


def csviter(
    obj: Source,
    delimiter: str | None = None,
    headers: Sequence[str] | None = None,
    encoding: str | None = None,
    quotechar: str | None = None,
) -> Iterator[dict[str, str]]:
    """Yields each row as a dict. A row with more or fewer cells than there are keys is logged and passed over."""
    if encoding and not isinstance(obj, TextResponse | str):
        obj = _body_or_str(obj, unicode=False).decode(encoding)
    rows = csv.reader(
        io.StringIO(_body_or_str(obj), newline=""), delimiter=delimiter or ",", quotechar=quotechar or '"'
    )
    keys = headers or next(rows, [])
    for row in rows:
        if len(row) == len(keys):
            yield dict(zip(keys, row, strict=True))
        else:
            logger.warning("ignoring row %d (length: %d, should be: %d)", rows.line_num, len(row), len(keys))
