"""This module has lxml's parsers. The host builds every tree; expat first checks XML that must be well-formed."""

import codecs
import contextlib
import inspect
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

from parsel._document import Document, parse_as_lxml
from wit_world.imports import document as queries
from wit_world.imports import elements

from ._element import new_element
from ._errors import XMLSyntaxError
from ._names import matcher, split
from ._node import Node, nodes_at
from ._serialize import BOOLEAN
from ._tree import _ElementTree, doctype_in, root_of

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARED = r"""<\?xml[^>]+\sencoding\s*=\s*["']([\w.:-]+)"""
_META = rb"""(?i)<meta[^>]+charset\s*=\s*["']?\s*([\w.:-]+)"""
_ENDING = re.compile(r"(?is)</html>((?:\s|<!--.*?-->)*+)")
_VALIDATING = ("schema", "dtd_validation", "attribute_defaults")


def _check(text: str, url: str | None) -> None:
    from xml.parsers import expat

    try:
        expat.ParserCreate(namespace_separator="\x01").Parse(text, True)
    except expat.ExpatError as error:
        message = f"{expat.ErrorString(error.code)}, line {error.lineno}, column {error.offset + 1}"
        raise XMLSyntaxError(message, error.code, error.lineno, error.offset + 1, url or "<string>") from None


class XMLParser:
    _language = "xml"
    #: This names the classes of the nodes that it makes.
    _classes = "xml"
    _recovers = False
    #: The host repairs what is wrong without a note.
    error_log: tuple[()] = ()
    feed_error_log: tuple[()] = ()

    def __init__(self, *, encoding: str | None = None, recover: bool | None = None, target: Any = None, **options: Any):
        if wanted := [name for name in _VALIDATING if options.get(name)]:
            raise NotImplementedError(f"the sandbox's parser reads no DTD or schema, which {wanted[0]} needs")
        self._encoding = encoding and codecs.lookup(encoding.decode() if isinstance(encoding, bytes) else encoding).name
        self._recovers = self._recovers if recover is None else recover
        self.target, self._options = target, options
        self._fed: list[Any] = []

    def _declared_encoding(self, data: bytes) -> str:
        declared = re.match(_DECLARED.encode(), data)
        return declared[1].decode() if declared else "utf-8"

    def _decoded(self, data: Any) -> str:
        if isinstance(data, str):
            return data.removeprefix("\ufeff")
        if not isinstance(data, bytes | bytearray | memoryview):
            raise ValueError("can only parse strings")
        data = bytes(data)
        marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
        try:
            encoding = marked or self._encoding or self._declared_encoding(data)
            return str(data.decode(encoding, "replace" if self._recovers else "strict"))
        except (LookupError, UnicodeDecodeError) as error:
            raise XMLSyntaxError(str(error)) from None

    def _document(self, text: str, url: str | None) -> Document | None:
        if not self._recovers:
            _check(text, url)
        if not text:
            raise XMLSyntaxError("Document is empty, line 1, column 1", 4, 1, 1, url)
        return Document(text, "xml", parse_as_lxml) if re.search(r"<[^\W\d]", text) else None

    def _root(self, text: str, url: str | None) -> Any:
        """Returns the root element, or None if the text has none."""
        if (document := self._document(text, url)) is None:
            return None
        document.url, document.classes = url, self._classes
        for option, test in ("remove_comments", "comment()"), ("remove_pis", "processing-instruction()"):
            if self._options.get(option) and (found := queries.xpath([document.base()], f"/*//{test}", "")):
                document = document.change(elements.drop_nodes, document.own(found))
        root = nodes_at(document, [document.top()])[0]
        if self._options.get("remove_blank_text") and self._language == "xml":
            _remove_blank_text(root)
        return root

    def _parse(self, data: Any, url: str | None = None) -> Any:
        text = self._decoded(data)
        if self.target is None:
            return self._root(text, url)
        _replay(text, self._root(text, url) if text else None, self.target, self._language)
        return self.target.close()

    def feed(self, data: str | bytes) -> None:
        """Keeps the data, which is parsed when the parser is closed."""
        self._fed.append(data)

    def close(self) -> Any:
        fed, self._fed = self._fed, []
        if not fed:
            raise XMLSyntaxError("no element found")
        return self._parse(fed[0][:0].join(fed))

    def makeelement(self, _tag: Any, attrib: Any = None, nsmap: Any = None, **extra: Any) -> Any:
        return new_element(self._classes, _tag, {**(attrib or {}), **extra}, nsmap)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _fed=[])
        return twin

    def set_element_class_lookup(self, lookup: Any = None) -> None:
        """Takes an object whose `lookup` method gives the class for a node, or None for the usual one."""
        usual = type(self)._classes
        if lookup is None:
            self._classes = usual
            return

        def class_of(kind: elements.Kind, tag: str) -> type[Any]:
            word = "PI" if kind is elements.Kind.INSTRUCTION else kind.name.lower()
            return lookup.lookup(word, None, *split(tag)) or Node._lookups[usual](kind, tag)

        self._classes = f"{usual} {type(lookup).__module__}.{type(lookup).__qualname__}"
        Node._lookups[self._classes] = class_of


class HTMLParser(XMLParser):
    _language = "html"
    _recovers = True

    def _declared_encoding(self, data: bytes) -> str:
        if declared := re.search(_META, data):
            with contextlib.suppress(LookupError):
                return codecs.lookup(declared[1].decode()).name
        return "utf-8" if data.startswith(b"<?xml") else "latin-1"

    def _document(self, text: str, url: str | None) -> Document | None:
        if re.fullmatch(r"(?s)(?:[ \t\r\n\f]|<!--.*?-->|<[!?][^>]*>)*+", text):
            return None
        # The host trims a text as parsel does, and lxml does not.
        text = text.lstrip(" \t\r\n\f")
        if text[0].isspace():
            text = f"&#{ord(text[0])};{text[1:]}"
        return Document(f"{text}</>" if text[-1].isspace() else text, "html", parse_as_lxml)


def _remove_blank_text(root: Any) -> None:
    for element in root.iter("*"):
        if len(element) and not (element.text or "").strip():
            element.text = None
            for child in element:
                if (child.tail or "").strip():
                    break
                child.tail = None


def _own_namespaces(node: Any) -> dict[str | None, str]:
    outer = {} if node._parent is None else node._parent._nsmap
    return {prefix: uri for prefix, uri in node._nsmap.items() if outer.get(prefix) != uri}


def _replay(text: str, root: Any, target: Any, language: str) -> None:
    """Calls those of a parser target's methods that it has, as they would be called while the tree is parsed."""
    start, end, data, comment, pi, doctype = (
        getattr(target, name, lambda *_: None) for name in ("start", "end", "data", "comment", "pi", "doctype")
    )
    takes_namespaces = len(inspect.signature(start).parameters) > 2
    tops, declared = [] if root is None else root._top_level, doctype_in(text)
    prolog = re.split("(?i)<!doctype", text, maxsplit=1)[0] if declared else ""
    before_doctype = len(re.findall(r"<!--|<\?(?!xml )" if language == "xml" else r"<!--|<\?", prolog))
    # A target is also given the white space that follows `</html>` and each comment after that, which no tree keeps.
    ending = _ENDING.fullmatch(text, max(text.rfind("</html>"), text.rfind("</HTML>"))) if language == "html" else None
    gaps = iter(re.split("(?s)<!--.*?-->", ending[1]) if ending else ())
    for place, top in enumerate([*tops, None]):
        if declared and (place >= before_doctype or top is root):
            doctype(*declared)
            declared = None
        if root in tops[:place] and (gap := next(gaps, "")):
            data(gap)
        for is_start, node in () if top is None else top._events():
            if not is_start:
                if isinstance(node.tag, str):
                    end(node._tag)
                if node._tail:
                    data(node._tail)
            elif isinstance(node.tag, str):
                attributes = node._attrib
                if language == "html" and not BOOLEAN.isdisjoint(attributes):
                    attributes = _as_written(attributes, text)
                if takes_namespaces:
                    own = _own_namespaces(node) if language == "xml" else {}
                    start(node._tag, attributes, {prefix or "": uri for prefix, uri in own.items()})
                else:
                    start(node._tag, attributes)
                if node._text:
                    data(node._text)
            elif node._tag:
                pi(node._tag, node._text)
            else:
                comment(node._text)


def _as_written(attributes: dict[str, str], text: str) -> dict[str, str]:
    """A tree gives a bare `checked` its name as its value, and a target is given none. The text tells which it was."""
    return {
        name: "" if name == value and name in BOOLEAN and not re.search(rf"{name}\s*=\s*[\"']?{name}", text) else value
        for name, value in attributes.items()
    }


def fromstring(text: Any, parser: XMLParser | None = None, *, base_url: str | None = None) -> Any:
    if isinstance(text, str) and re.match(_DECLARED, text):
        raise ValueError("Unicode strings with encoding declaration are not supported: give bytes, or no declaration")
    return (parser or XMLParser())._parse(text, base_url)


def HTML(text: Any, parser: XMLParser | None = None, *, base_url: str | None = None) -> Any:
    return fromstring(text, parser or HTMLParser(), base_url=base_url)


def fromstringlist(strings: Iterable[Any], parser: XMLParser | None = None) -> Any:
    parser = parser or XMLParser()
    for string in strings:
        parser.feed(string)
    return parser.close()


def parse(source: Any, parser: XMLParser | None = None, *, base_url: str | None = None) -> Any:
    parser = parser or XMLParser()
    if not isinstance(source, str | bytes | os.PathLike):
        parsed = parser._parse(
            b"".join(iter(lambda: source.read(1 << 20), b"")) if source.read(0) == b"" else source.read(), base_url
        )
    elif re.match(r"(https?|ftp)://", path := os.fsdecode(source)):
        raise PermissionError(f"{path} cannot be read: the sandbox has no network; yield a Request")
    else:
        with open(path, "rb") as file:
            parsed = parser._parse(file.read(), base_url or path)
    return _ElementTree(parsed) if parser.target is None else parsed


def ElementTree(element: Any = None, *, file: Any = None, parser: XMLParser | None = None) -> Any:
    return _ElementTree(element) if file is None else parse(file, parser)


class iterwalk:
    def __init__(self, element_or_tree: Any, events: Iterable[str] = ("end",), tag: Any = None) -> None:
        self.root = root_of(element_or_tree)
        self._skipped = self._started = None
        tops = [self.root] if self.root is element_or_tree else self.root._top_level or [self.root]
        wanted, matches = set(events), matcher([tag])
        self._walk = (
            (event, value)
            for top in tops
            for event, value in self._all(top, wanted)
            if event in wanted and (event.endswith("-ns") or matches(value.tag))
        )

    def _all(self, top: Any, wanted: set[str]) -> Iterator[tuple[str, Any]]:
        has_namespaces = not wanted.isdisjoint(("start-ns", "end-ns"))
        for is_start, node in top._events():
            if self._skipped is not None and node is not self._skipped:
                continue
            self._skipped, self._started = None, node if is_start else None
            declared = _own_namespaces(node).items() if has_namespaces else ()
            if not isinstance(node.tag, str):
                yield from [("pi" if node._tag else "comment", node)] * is_start
            elif is_start:
                yield from (("start-ns", (prefix or "", uri)) for prefix, uri in declared)
                yield "start", node
            else:
                yield "end", node
                yield from (("end-ns", None) for _ in declared)

    def skip_subtree(self) -> None:
        self._skipped = self._started

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[str, Any]:
        return next(self._walk)


class iterparse(iterwalk):
    """The whole source is parsed when the first event is asked for."""

    def __init__(
        self, source: Any, events: Iterable[str] = ("end",), *, tag: Any = None, html: bool = False, **options: Any
    ) -> None:
        def walk() -> Iterator[tuple[str, Any]]:
            tree = parse(source, (HTMLParser if html else XMLParser)(**options))
            self.root = tree.getroot()
            yield from () if self.root is None else iterwalk(tree, events, tag)

        self.root, self._walk = None, walk()  # type: ignore[assignment]
