"""This module has lxml's elements, comments and instructions."""

import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self
from urllib.parse import urljoin
from xml.etree import ElementPath

from wit_world.imports import document as queries
from wit_world.imports.elements import Kind

from ._names import as_text, matcher, split
from ._node import Node, SmartString, _found
from ._serialize import qualified

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]*")
_CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")


def _content(value: Any) -> str:
    text = as_text(value)
    if _CONTROLS.search(text):
        raise ValueError("All strings must be XML compatible: a text cannot hold a control character")
    return text


def _tag_name(tag: Any) -> str:
    name = as_text(tag)
    if not re.fullmatch(r"""[^\s"'<>/=&]+""", split(name)[1]):
        raise ValueError(f"Invalid tag name {name!r}")
    return name


class _Attrib(MutableMapping[str, str]):
    """This is a view of an element's attributes."""

    def __init__(self, element: "_Element") -> None:
        self._element = element

    def __getitem__(self, key: Any) -> str:
        return self._element._attrib[as_text(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._element.set(key, value)

    def __delitem__(self, key: Any) -> None:
        self._element._edit()
        del self._element._attrib[as_text(key)]

    def __contains__(self, key: object) -> bool:
        return key in self._element._attrib

    def __iter__(self) -> Iterator[str]:
        return iter([*self._element._attrib])

    def __len__(self) -> int:
        return len(self._element._attrib)

    def keys(self) -> Any:
        return [*self._element._attrib]

    def values(self) -> Any:
        return [*self._element._attrib.values()]

    def items(self) -> Any:
        return [*self._element._attrib.items()]

    has_key = __contains__
    iterkeys, itervalues, iteritems = __iter__, values, items

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.items(),)

    def __repr__(self) -> str:
        return repr(self._element._attrib)


class _Element(Node):
    __slots__ = ()
    #: This names the classes of the nodes that it makes.
    _classes = "xml"
    #: The host does not keep lines.
    sourceline = None

    @property
    def tag(self) -> Any:
        return self._tag

    @tag.setter
    def tag(self, tag: Any) -> None:
        self._edit()
        self._tag = _tag_name(tag)

    @property
    def text(self) -> str | None:
        return self._text

    @text.setter
    def text(self, text: Any) -> None:
        self._edit()
        self._text = None if text is None else _content(text)

    @property
    def tail(self) -> str | None:
        return self._tail

    @tail.setter
    def tail(self, text: Any) -> None:
        self._edit()
        self._tail = None if text is None else _content(text)

    @property
    def attrib(self) -> _Attrib:
        return _Attrib(self)

    @property
    def nsmap(self) -> dict[str | None, str]:
        scope = dict(self._nsmap)
        if not self._unedited():
            for ancestor in self.iterancestors():
                scope |= {prefix: uri for prefix, uri in ancestor._nsmap.items() if prefix not in scope}
            qualified(self._tag, scope, self._prefix, [None])
        return scope

    @property
    def prefix(self) -> str | None:
        if self._unedited() or not self._tag.startswith("{"):
            return self._prefix
        return qualified(self._tag, self.nsmap, self._prefix, [None]).rpartition(":")[0] or None

    @property
    def base(self) -> str | None:
        origin = self._top()._origin
        url = origin.url if origin else None
        if origin and origin.type == "html":
            declared = self.xpath("string(//base/@href)").strip()
            return (urljoin(url or "", declared) if origin.is_response else declared) or url
        for element in reversed([self, *self.iterancestors()]):
            url = urljoin(url or "", element.get(_XML_BASE, "")) or url
        return url

    def get(self, key: Any, default: Any = None) -> Any:
        return self._attrib.get(key, default)

    def set(self, key: Any, value: Any) -> None:
        self._edit()
        self._attrib[as_text(key)] = _content(value)

    def keys(self) -> list[str]:
        return [*self._attrib]

    def values(self) -> list[str]:
        return [*self._attrib.values()]

    def items(self) -> list[tuple[str, str]]:
        return [*self._attrib.items()]

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children[:])

    def __reversed__(self) -> Iterator[Any]:
        return iter(self._children[::-1])

    def __contains__(self, element: object) -> bool:
        return isinstance(element, Node) and element._parent is self

    def __getitem__(self, place: Any) -> Any:
        return self._children[place]

    def __setitem__(self, place: Any, value: Any) -> None:
        if not isinstance(place, slice):
            return self.replace(self[place], value)
        new, start = [*value], place.indices(len(self))[0]
        del self[place]
        for offset, element in enumerate(new):
            self.insert(start + offset, element)

    def __delitem__(self, place: Any) -> None:
        for child in self[place] if isinstance(place, slice) else [self[place]]:
            self.remove(child)

    def index(self, child: Any, start: int | None = None, stop: int | None = None) -> int:
        if child not in self:
            raise ValueError("Element is not a child of this node.")
        return self._children.index(child, start or 0, len(self) if stop is None else stop)

    def getchildren(self) -> list[Any]:
        return self._children[:]

    def getparent(self) -> Any:
        return self._parent

    def _beside(self) -> tuple[list[Any], int]:
        siblings = self._top_level or [self] if self._parent is None else self._parent._children
        return siblings, siblings.index(self)

    def getnext(self) -> Any:
        siblings, place = self._beside()
        return siblings[place + 1] if place + 1 < len(siblings) else None

    def getprevious(self) -> Any:
        siblings, place = self._beside()
        return siblings[place - 1] if place else None

    def getroottree(self) -> Any:
        from ._tree import _ElementTree

        top = self._top()
        return _ElementTree(next((node for node in top._top_level if isinstance(node.tag, str)), top))

    @staticmethod
    def _only(nodes: Iterable[Any], tag: Any, tags: tuple[Any, ...]) -> Iterator[Any]:
        matches = matcher(tags if tag is None else (tag, *tags))
        return (node for node in nodes if matches(node.tag))

    def iter(self, tag: Any = None, *tags: Any) -> Iterator[Any]:
        document = self._unedited()
        if document and document.language() == "html" and not tags and _PLAIN_NAME.fullmatch(str(tag or "")):
            return iter(_found(document, self._node, f"descendant-or-self::{tag}"))
        return self._subtree() if tag is None and not tags else self._only(self._subtree(), tag, tags)

    getiterator = iter

    def iterdescendants(self, tag: Any = None, *tags: Any) -> Iterator[Any]:
        return (node for node in self.iter(tag, *tags) if node is not self)

    def iterchildren(self, tag: Any = None, *tags: Any, reversed: bool = False) -> Iterator[Any]:
        return self._only(self._children[:: -1 if reversed else 1], tag, tags)

    def itersiblings(self, tag: Any = None, *tags: Any, preceding: bool = False) -> Iterator[Any]:
        siblings, place = self._beside()
        return self._only(siblings[:place][::-1] if preceding else siblings[place + 1 :], tag, tags)

    def iterancestors(self, tag: Any = None, *tags: Any) -> Iterator[Any]:
        ancestors = [self]
        while ancestors[-1]._parent is not None:
            ancestors.append(ancestors[-1]._parent)
        return self._only(ancestors[1:], tag, tags)

    def _events(self) -> Iterator[tuple[bool, Any]]:
        """Yields each node with true as it starts, and with false as it ends."""
        next(self._subtree())
        pending = [(True, self)]
        while pending:
            is_start, node = event = pending.pop()
            yield event
            if is_start:
                pending.append((False, node))
                pending += [(True, child) for child in reversed(node._children)]

    def itertext(self, tag: Any = None, *tags: Any, with_tail: bool = True) -> Iterator[str]:
        matches = matcher(tags if tag is None else (tag, *tags))
        for is_start, node in self._events():
            if is_start:
                text = node._text if isinstance(node.tag, str) else None
            else:
                text = node._tail if with_tail and node is not self else None
            if text and matches(node.tag):
                yield text

    def _string(self) -> str:
        if self._unedited() and isinstance(self.tag, str):
            return queries.values(queries.xpath([self._hosted()], "string()", ""))[0]
        return "".join(self.itertext())

    def iterfind(self, path: Any, namespaces: Mapping[Any, str] | None = None) -> Iterator[Any]:
        bound = {prefix or "": uri for prefix, uri in namespaces.items()} if namespaces else None
        path = as_text(path)
        if path.startswith("..") and self._parent is not None:
            return self._parent.iterfind(path[1:], namespaces)  # type: ignore[no-any-return]
        found = ElementPath.iterfind(self, path, bound) or ()  # type: ignore[call-overload]
        return (node for node in found if isinstance(node.tag, str))

    def findall(self, path: Any, namespaces: Mapping[Any, str] | None = None) -> list[Any]:
        return [*self.iterfind(path, namespaces)]

    def find(self, path: Any, namespaces: Mapping[Any, str] | None = None) -> Any:
        return next(self.iterfind(path, namespaces), None)

    def findtext(self, path: Any, default: Any = None, namespaces: Mapping[Any, str] | None = None) -> Any:
        found = self.find(path, namespaces)
        return default if found is None else found.text or ""

    def xpath(
        self,
        _path: Any,
        *,
        namespaces: Any = None,
        extensions: Any = None,
        smart_strings: bool = True,
        **variables: Any,
    ) -> Any:
        if extensions:
            raise NotImplementedError("XPath runs in the host, which cannot call Python's functions; filter in Python")
        return self._evaluate(_path, namespaces and dict(namespaces), variables, SmartString if smart_strings else str)

    def cssselect(self, expr: str, *, translator: Any = None) -> Any:
        from .cssselect import CSSSelector

        return CSSSelector(expr, translator=translator or self._classes)(self)

    def makeelement(self, _tag: Any, attrib: Any = None, nsmap: Any = None, **extra: Any) -> Any:
        return new_element(self._classes, _tag, {**(attrib or {}), **extra}, nsmap)

    def _unlink(self) -> None:
        """Takes the node out of its tree. Its tail goes with it."""
        self._edit()
        if self._parent is not None and isinstance(self.tag, str):
            self._nsmap = self.nsmap
        siblings, place = self._beside()
        del siblings[place]
        self._parent, self._top_level = None, []

    def insert(self, index: int, element: Any) -> None:
        if not isinstance(element, _Element):
            raise TypeError(f"a child must be an element, not {type(element).__name__}")
        if element is self or element._children and element in self.iterancestors():
            raise ValueError("cannot append parent to itself")
        self._edit()
        following = [one for one in self._children[index:][:2] if one is not element]
        element._unlink()
        self._children.insert(self._children.index(following[0]) if following else len(self), element)
        element._parent = self

    def append(self, element: Any) -> None:
        self.insert(len(self), element)

    def extend(self, elements: Iterable[Any]) -> None:
        for element in [*elements]:
            self.append(element)

    def remove(self, element: Any) -> None:
        self.index(element)
        element._unlink()

    def replace(self, old_element: Any, new_element: Any) -> None:
        if old_element is not new_element:
            self.insert(self.index(old_element), new_element)
            self.remove(old_element)

    def _add_sibling(self, element: Any, offset: int) -> None:
        if self._parent is not None:
            return self._parent.insert(self._beside()[1] + offset, element)  # type: ignore[no-any-return]
        if isinstance(element.tag, str):
            raise TypeError("only comments and instructions can be siblings of a root element")
        self._edit()
        element._unlink()
        self._top_level, place = self._beside()
        self._top_level.insert(place + offset, element)
        for node in self._top_level:
            node._top_level = self._top_level

    def addnext(self, element: Any) -> None:
        self._add_sibling(element, 1)

    def addprevious(self, element: Any) -> None:
        self._add_sibling(element, 0)

    def clear(self, keep_tail: bool = False) -> None:
        self._edit()
        for child in self._children:
            child._parent = None
        self._attrib, self._children, self._text, self._tail = {}, [], None, self._tail if keep_tail else None

    def _leave_text(self, text: str | None) -> None:
        """Adds to the text that comes just before the node."""
        if text and (before := self.getprevious()) is not None:
            before._tail = (before._tail or "") + text
        elif text:
            self._parent._text = (self._parent._text or "") + text

    def _drop(self) -> None:
        """Removes the node, and leaves its tail."""
        if self._parent is None:
            raise ValueError("a node that has no parent cannot be dropped")
        self._edit()
        self._leave_text(self._tail)
        self._unlink()

    def _unwrap(self) -> None:
        """Puts the node's content in its place."""
        if self._parent is not None and isinstance(self.tag, str):
            self._edit()
            self._leave_text(self._text)
            for child in self:
                self.addprevious(child)
        self._drop()

    def _remove_namespaces(self) -> None:
        self._edit()
        for node in self.iter("*"):
            node._tag, node._prefix, node._nsmap = split(node._tag)[1], None, {}
            node._attrib = {split(key)[1]: value for key, value in node._attrib.items()}

    def __copy__(self) -> Self:
        copies: dict[Any, Any] = {}
        for node in self._subtree():
            copy = copies[node] = node._new(node._tag, node._text)
            copy._tail, copy._prefix, copy._attrib = node._tail, node._prefix, dict(node._attrib)
            used = {split(name)[0] for name in (node._tag, *node._attrib)}
            outer = {} if node._parent is None else node._parent._nsmap
            copy._nsmap = {key: uri for key, uri in node._nsmap.items() if uri in used or outer.get(key) != uri}
            if node is not self:
                copy._parent = copies[node._parent]
                copy._parent._children.append(copy)
        return copies[self]  # type: ignore[no-any-return]

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> Any:
        raise TypeError("an element cannot be pickled; keep what tostring() gives")

    def __repr__(self) -> str:
        return f"<Element {self._tag} at {id(self):#x}>"


class _Comment(_Element):
    __slots__ = ()
    tag = property(lambda _: Comment)

    def __repr__(self) -> str:
        return f"<!--{self._text}-->"


class _ProcessingInstruction(_Element):
    __slots__ = ()
    tag = property(lambda _: ProcessingInstruction)
    target = property(lambda self: self._tag)

    @property
    def attrib(self) -> Any:
        return {name: value for name, _, value in re.findall(r"""(\w+)\s*=\s*(["'])(.*?)\2""", self._text or "")}

    def get(self, key: Any, default: Any = None) -> Any:
        return self.attrib.get(key, default)

    def __repr__(self) -> str:
        return f"<?{self._tag} {self._text}?>"


class _Entity(_Element):
    """No tree has one of these, since the host expands references."""

    __slots__ = ()


def new_element(classes: str, tag: Any, attrib: Mapping[Any, Any], nsmap: Any) -> Any:
    name = _tag_name(tag)
    element = Node._lookups[classes](Kind.ELEMENT, name)._new(name)
    element._nsmap = dict(nsmap or {})
    element.attrib.update(attrib)
    return element


def Element(_tag: Any, attrib: Any = None, nsmap: Any = None, **extra: Any) -> Any:
    return new_element("xml", _tag, {**(attrib or {}), **extra}, nsmap)


def SubElement(_parent: Any, _tag: Any, attrib: Any = None, nsmap: Any = None, **extra: Any) -> Any:
    _parent.append(element := _parent.makeelement(_tag, attrib, nsmap, **extra))
    return element


def Comment(text: Any = None) -> _Comment:
    return _Comment._new("", _content(text or ""))


def ProcessingInstruction(target: Any, text: Any = None) -> _ProcessingInstruction:
    return _ProcessingInstruction._new(_tag_name(target), _content(text or ""))


def iselement(element: object) -> bool:
    return isinstance(element, _Element)


def _class_of(kind: Kind, _: str) -> type[_Element]:
    return _Comment if kind is Kind.COMMENT else _ProcessingInstruction if kind is Kind.INSTRUCTION else _Element


def _html_class_of(kind: Kind, tag: str) -> type[_Element]:
    """Importing `lxml.html` replaces this lookup with its own."""
    __import__("lxml.html")
    return Node._lookups["html"](kind, tag)


Node._lookups.update(xml=_class_of, html=_html_class_of)
