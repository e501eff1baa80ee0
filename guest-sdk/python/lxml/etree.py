"""This module has the names of `lxml.etree`. Those that need libxml2 or libxslt themselves fail when they are used."""

from typing import Any

from parsel._document import Document

from wasmcrawl._native import placeholder

from . import __version__
from ._element import (
    Comment,
    Element,
    ProcessingInstruction,
    SubElement,
    _Attrib,
    _Comment,
    _Element,
    _Entity,
    _ProcessingInstruction,
    iselement,
)
from ._errors import (
    DocumentInvalid,
    Error,
    LxmlError,
    LxmlSyntaxError,
    ParseError,
    ParserError,
    SerialisationError,
    XMLSyntaxError,
    XPathError,
    XPathEvalError,
    XPathSyntaxError,
)
from ._names import QName, register_namespace
from ._node import SmartString, nodes_at
from ._parsers import HTML, ElementTree, HTMLParser, XMLParser, fromstring, fromstringlist, iterparse, iterwalk, parse
from ._queries import XPath, XPathEvaluator
from ._tree import (
    _ElementTree,
    cleanup_namespaces,
    dump,
    indent,
    strip_attributes,
    strip_elements,
    strip_tags,
    tostring,
    tounicode,
)

__all__ = [
    "CDATA", "Comment", "DocumentInvalid", "Element", "ElementTree", "Error", "HTML", "HTMLParser", "LXML_VERSION",
    "LxmlError", "LxmlSyntaxError", "PI", "ParseError", "ParserError", "ProcessingInstruction", "QName",
    "SerialisationError", "SmartString", "SubElement", "XML", "XMLParser", "XMLSyntaxError", "XPath", "XPathError",
    "XPathEvalError", "XPathEvaluator", "XPathSyntaxError", "_Attrib", "_Comment", "_Element", "_ElementTree",
    "_Entity", "_ProcessingInstruction", "cleanup_namespaces", "dump", "fromstring", "fromstringlist", "indent",
    "iselement", "iterparse", "iterwalk", "parse", "register_namespace", "strip_attributes", "strip_elements",
    "strip_tags", "tostring", "tounicode",
]  # fmt: skip

LXML_VERSION = (*map(int, __version__.split(".")), 0)
#: This is the release of libxml2 whose trees the host builds.
LIBXML_VERSION = LIBXML_COMPILED_VERSION = (2, 14, 6)

XML, PI, ETCompatXMLParser, _ElementUnicodeResult = fromstring, ProcessingInstruction, XMLParser, SmartString
#: A CDATA section is written as the escaped text that it is equal to.
CDATA = str

_ABSENT = """
    C14NError CommentBase DTD ETXPath ElementBase ElementDefaultClassLookup ElementNamespaceClassLookup Entity
    FunctionNamespace HTMLPullParser PIBase RelaxNG Resolver Schematron TreeBuilder XMLPullParser XMLSchema
    XMLSchemaError XMLSchemaParseError XSLT XSLTError canonicalize htmlfile set_default_parser xmlfile
"""


def __getattr__(name: str) -> Any:
    if name not in _ABSENT.split():
        raise AttributeError(f"module 'lxml.etree' has no attribute {name!r}")
    return placeholder(__name__, name, "the sandbox's lxml only parses, searches, changes and writes trees")


def _element_at(document: Document, node: int) -> Any:
    return nodes_at(document, [node or document.top()])[0]
