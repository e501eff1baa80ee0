"""This module has whole documents, and the functions that write or change a whole tree."""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from wit_world.imports import elements
from wit_world.imports.elements import Method

from . import _serialize
from ._element import _Element
from ._names import matcher, split

_DOCTYPE = re.compile(
    r"""(?:\s|\ufeff|<!--.*?-->|<\?[^>]*>)*+<!doctype\s*([^\s>\[]*)"""
    r"""(?:\s+public\s*(["'])(.*?)\2|\s+system)?(?:\s*(["'])(.*?)\4)?""",
    re.IGNORECASE | re.DOTALL,
)
_HTML4 = ("html", "-//W3C//DTD HTML 4.0 Transitional//EN", "http://www.w3.org/TR/REC-html40/loose.dtd")
_WRITERS = {
    "xml": (_serialize.XmlWriter, _serialize.PrettyXmlWriter),
    "html": (_serialize.HtmlWriter, _serialize.PrettyHtmlWriter),
}


def doctype_in(text: str) -> tuple[str, str | None, str | None] | None:
    """Returns the name, the public ID and the system ID in a document's doctype."""
    return (found[1], found[3], found[5]) if (found := _DOCTYPE.match(text)) else None


class _ElementTree:
    def __init__(self, root: Any = None) -> None:
        self._root = root

    def getroot(self) -> Any:
        return self._root

    def _setroot(self, root: Any) -> None:
        self._root = root

    @property
    def docinfo(self) -> SimpleNamespace:
        origin = self._root._origin
        source = origin.source() if origin else ""
        name, public, system = doctype_in(source) or (_HTML4 if origin and origin.type == "html" else ("", None, None))
        ids = "".join(f' "{one}"' for one in (public, system) if one)
        doctype = name and f"<!DOCTYPE {name}{' PUBLIC' if public else ' SYSTEM' if system else ''}{ids}>"
        head = source[: source.find("?>") + 1] if source.startswith("<?xml") else ""
        declared = dict(re.findall(r"""(\w+)\s*=\s*["']([^"']*)""", head))
        return SimpleNamespace(
            URL=origin and (self._root.base if origin.is_response else origin.url),
            doctype=doctype,
            root_name=name or split(self._root.tag)[1],
            public_id=public,
            system_url=system,
            encoding=declared.get("encoding", "UTF-8"),
            xml_version=declared.get("version", "1.0"),
            standalone=declared.get("standalone") == "yes" if head else None,
        )

    def iter(self, tag: Any = None, *tags: Any) -> Iterator[Any]:
        return self._root.iter(tag, *tags)  # type: ignore[no-any-return]

    getiterator = iter

    def xpath(self, _path: Any, **options: Any) -> Any:
        return self._root.xpath(_path, **options)

    def iterfind(self, path: Any, namespaces: Any = None) -> Any:
        return self._root.iterfind(re.sub("^/", "./", str(path)), namespaces)

    def findall(self, path: Any, namespaces: Any = None) -> list[Any]:
        return [*self.iterfind(path, namespaces)]

    find, findtext = _Element.find, _Element.findtext

    def getpath(self, element: Any) -> str:
        """Returns an absolute XPath that finds the element alone."""
        steps = []
        for node in [element, *element.iterancestors()]:
            siblings = node._beside()[0]
            if not isinstance(node.tag, str):
                step = f"processing-instruction('{node._tag}')" if node._tag else "comment()"
            elif node._tag.startswith("{"):
                step = f"{node.prefix}:{split(node._tag)[1]}" if node.prefix else "*"
            else:
                step = node._tag
            alike = [one for one in siblings if (isinstance(one.tag, str) if step == "*" else one.tag == node.tag)]
            steps.append(step if len(alike) == 1 else f"{step}[{alike.index(node) + 1}]")
        return "/" + "/".join(reversed(steps))

    def write(self, file: Any, **options: Any) -> None:
        markup = tostring(self, **options)
        if isinstance(file, str | os.PathLike):
            with open(file, "wb") as opened:
                opened.write(markup)
        else:
            file.write(markup)

    def __deepcopy__(self, _: object) -> "_ElementTree":
        return _ElementTree(copy.copy(self._root))


def root_of(tree_or_element: Any) -> Any:
    root = tree_or_element.getroot() if isinstance(tree_or_element, _ElementTree) else tree_or_element
    if not isinstance(root, _Element):
        raise TypeError(f"an element or a tree is needed, not {type(tree_or_element).__name__}")
    return root


def _markup(node: Any, method: str, pretty_print: bool) -> str:
    if not pretty_print and node._unedited():
        return elements.markup([node._hosted()], Method[method.upper()])[0]
    return _WRITERS[method][pretty_print]().write(node)


def tostring(
    element_or_tree: Any,
    *,
    encoding: Any = None,
    method: str = "xml",
    xml_declaration: bool | None = None,
    pretty_print: bool = False,
    with_tail: bool = True,
    standalone: bool | None = None,
    doctype: str | None = None,
) -> Any:
    root, method, pretty_print = root_of(element_or_tree), method.lower(), bool(pretty_print)
    is_text = encoding is str or str(encoding).lower() == "unicode"
    if is_text and xml_declaration:
        raise ValueError("a str cannot have an XML declaration; ask for an encoding")
    tail, encoding = with_tail and root._tail or "", encoding or "ASCII"
    if method == "text":
        return root._string() + tail if is_text else (root._string() + tail).encode(encoding)
    if method not in _WRITERS:
        raise ValueError(f"the method {method!r} is not supported in the sandbox; use 'xml', 'html' or 'text'")
    nodes, end = [root], "\n" * pretty_print
    if root is not element_or_tree:
        nodes, doctype = root._top_level or nodes, element_or_tree.docinfo.doctype if doctype is None else doctype
    text = end.join(_markup(node, method, pretty_print) for node in nodes)
    text = (f"{doctype}\n" if doctype else "") + text + _WRITERS[method][0]().text(tail, root._parent) + end
    if is_text:
        return text
    if xml_declaration is None:
        xml_declaration = standalone is not None or encoding.upper() not in ("ASCII", "US-ASCII", "UTF-8", "UTF8")
    if xml_declaration and method == "xml":
        alone = "" if standalone is None else f" standalone='{'yes' if standalone else 'no'}'"
        text = f"<?xml version='1.0' encoding='{encoding}'{alone}?>\n{text}"
    return text.encode(encoding, "xmlcharrefreplace")


def tounicode(element_or_tree: Any, **options: Any) -> Any:
    return tostring(element_or_tree, encoding=str, **options)


def dump(elem: Any, *, pretty_print: bool = True, with_tail: bool = True) -> None:
    print(tounicode(elem, pretty_print=pretty_print, with_tail=with_tail), end="" if pretty_print else "\n")


def _inside(tree_or_element: Any, tags: tuple[Any, ...]) -> list[Any]:
    return [*root_of(tree_or_element).iterdescendants(*tags)] if tags else []


def strip_elements(tree_or_element: Any, *tag_names: Any, with_tail: bool = True) -> None:
    for node in _inside(tree_or_element, tag_names):
        (node._unlink if with_tail else node._drop)()


def strip_tags(tree_or_element: Any, *tag_names: Any) -> None:
    for node in _inside(tree_or_element, tag_names):
        node._unwrap()


def strip_attributes(tree_or_element: Any, *attribute_names: Any) -> None:
    matches = matcher(attribute_names)
    for element in root_of(tree_or_element).iter("*") if attribute_names else ():
        for name in filter(matches, element.keys()):
            del element.attrib[name]


def cleanup_namespaces(
    tree_or_element: Any, top_nsmap: Mapping[Any, str] | None = None, keep_ns_prefixes: Any = ()
) -> None:
    """Removes the declarations of namespaces that no name uses."""
    root = root_of(tree_or_element)
    root._edit()
    root._nsmap = root._nsmap | dict(top_nsmap or {})
    used = {split(name)[0] for element in root.iter("*") for name in (element.tag, *element.keys())}
    for element in root.iter("*"):
        declared = element._nsmap.items()
        element._nsmap = {key: uri for key, uri in declared if uri in used or key in (keep_ns_prefixes or ())}


def indent(tree: Any, space: str = "  ", *, level: int = 0) -> None:
    for is_start, node in root_of(tree)._events():
        level += 1 if is_start else -1
        if is_start and len(node):
            if not (node.text or "").strip():
                node.text = "\n" + space * level
            for child in node:
                if not (child.tail or "").strip():
                    child.tail = "\n" + space * (level - (child is node[-1]))
