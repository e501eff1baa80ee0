"""This package has the names of `lxml.html`."""

import re
from collections.abc import Callable
from typing import Any

from wit_world.imports.elements import Kind

from .. import etree
from .._element import new_element
from .._node import Node
from ._element import HtmlComment, HtmlElement, HtmlMixin, HtmlProcessingInstruction
from ._forms import (
    CheckboxGroup,
    FormElement,
    InputElement,
    LabelElement,
    MultipleSelectOptions,
    RadioGroup,
    SelectElement,
    TextareaElement,
)
from .defs import block_tags

__all__ = [
    "CheckboxGroup", "Element", "FormElement", "HTMLParser", "HtmlComment", "HtmlElement", "HtmlMixin",
    "HtmlProcessingInstruction", "InputElement", "LabelElement", "MultipleSelectOptions", "RadioGroup",
    "SelectElement", "TextareaElement", "XHTMLParser", "document_fromstring", "find_class", "find_rel_links",
    "fragment_fromstring", "fragments_fromstring", "fromstring", "iterlinks", "make_links_absolute", "parse",
    "resolve_base_href", "rewrite_links", "tostring",
]  # fmt: skip

XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"

_CLASSES = {
    "form": FormElement,
    "input": InputElement,
    "label": LabelElement,
    "select": SelectElement,
    "textarea": TextareaElement,
}


def _class_of(kind: Kind, tag: str) -> type[Any]:
    if kind is Kind.ELEMENT:
        return _CLASSES.get(tag, HtmlElement)
    return HtmlComment if kind is Kind.COMMENT else HtmlProcessingInstruction


Node._lookups["html"] = _class_of


class HtmlElementClassLookup:
    def lookup(self, node_type: str, document: Any, namespace: str | None, name: str) -> type[Any]:
        return _class_of(Kind.INSTRUCTION if node_type == "PI" else Kind[node_type.upper()], name)


class HTMLParser(etree.HTMLParser):
    _classes = "html"


class XHTMLParser(etree.XMLParser):
    _classes = "html"


html_parser, xhtml_parser = HTMLParser(), XHTMLParser()


def Element(_tag: Any, attrib: Any = None, nsmap: Any = None, **extra: Any) -> Any:
    return new_element("html", _tag, {**(attrib or {}), **extra}, nsmap)


def parse(filename_or_url: Any, parser: Any = None, base_url: str | None = None) -> Any:
    return etree.parse(filename_or_url, parser or html_parser, base_url=base_url)


def _is_document(html: Any) -> bool:
    start = html.lstrip()[:9].lower()
    return start.startswith(("<html", "<!doctype") if isinstance(start, str) else (b"<html", b"<!doctype"))  # type: ignore[no-any-return]


def document_fromstring(html: Any, parser: Any = None, ensure_head_body: bool = False, **kw: Any) -> Any:
    if (root := etree.fromstring(html, parser or html_parser, **kw)) is None:
        raise etree.ParserError("Document is empty")
    for tag in ("head", "body") if ensure_head_body else ():
        if root.find(tag) is None:
            root.insert(0 if tag == "head" else len(root), Element(tag))
    return root


def fragments_fromstring(
    html: Any, no_leading_text: bool = False, base_url: str | None = None, parser: Any = None
) -> list[Any]:
    """Returns the elements at the top of some markup, after the text that leads if there is any."""
    if not _is_document(html):
        html = (b"<html><body>%s</body></html>" if isinstance(html, bytes) else "<html><body>%s</body></html>") % html
    body = document_fromstring(html, parser, base_url=base_url).find("body")
    if body is None or not (body.text or "").strip():
        return [] if body is None else [*body]
    if no_leading_text:
        raise etree.ParserError(f"There is leading text: {body.text!r}")
    return [body.text, *body]


def fragment_fromstring(html: Any, create_parent: Any = False, base_url: str | None = None, parser: Any = None) -> Any:
    """Returns the one element in some markup, or a new one that holds it all."""
    parts = fragments_fromstring(html, not create_parent, base_url, parser)
    if create_parent:
        parent = Element(create_parent if isinstance(create_parent, str) else "div")
        if parts and isinstance(parts[0], str):
            parent.text = parts.pop(0)
        parent.extend(parts)
        return parent
    if len(parts) != 1:
        raise etree.ParserError(f"one element was expected, and there are {len(parts)}")
    if (parts[0].tail or "").strip():
        raise etree.ParserError(f"Element followed by text: {parts[0].tail!r}")
    if parts[0].tail:
        parts[0].tail = None
    return parts[0]


def fromstring(html: Any, base_url: str | None = None, parser: Any = None) -> Any:
    """Returns a document's root, a fragment's one element, or a `div` or a `span` that holds the fragment."""
    root = document_fromstring(html, parser, base_url=base_url)
    if _is_document(html) or root.find("head") is not None or (body := root.find("body")) is None:
        return root
    if len(body) == 1 and not (body.text or "").strip() and not (body[0].tail or "").strip():
        return body[0]
    body.tag = "div" if any(node.tag in block_tags for node in body.iter()) else "span"
    return body


def tostring(
    doc: Any,
    pretty_print: bool = False,
    include_meta_content_type: bool = False,
    encoding: Any = None,
    method: str = "html",
    with_tail: bool = True,
    doctype: str | None = None,
) -> Any:
    markup = etree.tostring(
        doc, method=method, pretty_print=pretty_print, encoding=encoding, with_tail=with_tail, doctype=doctype
    )
    if method != "html" or include_meta_content_type:
        return markup
    meta = '<meta http-equiv="Content-Type"[^>]*>'
    return re.sub(meta, "", markup) if isinstance(markup, str) else re.sub(meta.encode(), b"", markup)


def xhtml_to_html(xhtml: Any) -> None:
    for element in xhtml.iter(f"{{{XHTML_NAMESPACE}}}*"):
        element.tag = etree.QName(element).localname


def _transform_result(typ: type, result: Any) -> Any:
    """Returns a tree as markup if `typ` is a type of string. lxml_html_clean imports this."""
    if issubclass(typ, str | bytes):
        return tostring(result, encoding="unicode" if issubclass(typ, str) else "utf-8")
    return result


def _reading(name: str) -> Callable[..., Any]:
    """Returns a method as a function that also takes markup."""
    return lambda doc, *given, **named: getattr(doc if etree.iselement(doc) else fromstring(doc), name)(*given, **named)


def _changing(name: str) -> Callable[..., Any]:
    """Returns a method as a function that changes a copy, and gives that in the form that it was given."""

    def change(doc: Any, *given: Any, **named: Any) -> Any:
        root = doc.__copy__() if etree.iselement(doc) else fromstring(doc)
        getattr(root, name)(*given, **named)
        return _transform_result(type(doc), root)

    return change


find_class, find_rel_links, iterlinks = map(_reading, ("find_class", "find_rel_links", "iterlinks"))
make_links_absolute, resolve_base_href, rewrite_links = map(
    _changing, ("make_links_absolute", "resolve_base_href", "rewrite_links")
)
