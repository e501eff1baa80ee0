"""This module writes out trees that the host does not have as they are, by the rules of lxml's `tostring`."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ._names import PREFIXES, split

VOID = frozenset(
    ["area", "base", "basefont", "br", "col", "frame", "hr", "img", "input", "isindex", "link", "meta", "param"]
)
BOOLEAN = frozenset(
    [
        "checked",
        "compact",
        "declare",
        "defer",
        "disabled",
        "ismap",
        "multiple",
        "nohref",
        "noresize",
        "noshade",
        "nowrap",
        "readonly",
        "selected",
    ]
)
#: Pretty HTML has line breaks around these.
_BLOCKS = re.compile(
    "address|area|base|blockquote|body|caption|center|col|colgroup|dd|dir|div|dl|dt|fieldset|form|frame|frameset|h[1-6]"
    "|head|hr|html|isindex|legend|li|link|menu|meta|noframes|noscript|ol|optgroup|option|p|param|pre|style|table|tbody"
    "|td|tfoot|th|thead|title|tr|ul"
)
_GRAPHIC = "".join(map(chr, range(0x21, 0x7F)))
_NOT_IN_NAMES = re.compile(r"""[\s"'<>/=&]""")

Scope = dict[str | None, str]


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _quoted(value: str) -> str:
    value = _escaped(value).replace('"', "&quot;")
    return '"' + value.replace("\t", "&#9;").replace("\n", "&#10;").replace("\r", "&#13;") + '"'


def qualified(name: str, scope: Scope, preferred: str | None, usable: Any = ()) -> str:
    """Returns a name with a prefix of the scope, to which one is added if need be. `usable` may hold the default's."""
    namespace, local = split(name)
    if namespace is None:
        return local
    known = [prefix for prefix, bound in scope.items() if bound == namespace and (prefix or prefix in usable)]
    if known:
        prefix = preferred if preferred in known else known[0]
    else:
        candidates = itertools.chain([preferred, PREFIXES.get(namespace)], map("ns{}".format, itertools.count()))
        prefix = next(one for one in candidates if one and one not in scope)
        if prefix != "xml":
            scope[prefix] = namespace
    return f"{prefix}:{local}" if prefix else local


class XmlWriter:
    def __init__(self) -> None:
        self.out: list[str] = []

    def write(self, top: Any) -> str:
        """Returns a node's markup, without its tail."""
        open_ = [self._node(top, {}, 0)]
        while open_:
            if (inner := next(open_[-1], None)) is None:
                open_.pop()
            else:
                open_.append(inner)
        return "".join(self.out)

    def _node(self, node: Any, outer: Scope, depth: int) -> Iterator[Any]:
        """Writes a node, and yields the writing of each child, so that depth costs no stack."""
        if not isinstance(node.tag, str):
            self.out.append(self._leaf(node))
            return
        scope = outer | (node._nsmap if depth else node.nsmap)
        name = qualified(node._tag, scope, node._prefix, [None])
        attributes = [(qualified(key, scope, None), value) for key, value in node._attrib.items()]
        if not depth and node._parent is not None:
            scope = self._in_order_of_use(node, scope, [name, *dict(attributes)])
        new = [(f"xmlns:{key}" if key else "xmlns", uri) for key, uri in scope.items() if outer.get(key) != uri]
        self.out.append(self._start(name, new, attributes))
        if (end := self._end(node, name)) is None:
            return
        self.out.append(">" + self.text(node._text or "", node))
        gaps = self._gaps(node, depth)
        for child in node._children:
            self.out.append(next(gaps, ""))
            yield self._node(child, scope, depth + 1)
            self.out.append(self.text(child._tail or "", node))
        self.out.append(next(gaps, "") + end)

    @staticmethod
    def _in_order_of_use(node: Any, scope: Scope, names: list[str]) -> Scope:
        inherited = node._parent.nsmap
        own = [prefix for prefix in scope if inherited.get(prefix) != scope[prefix]]
        used = [name.partition(":")[0] if ":" in name else None for name in names if ":" in name or name is names[0]]
        return {prefix: scope[prefix] for prefix in (*own, *used, *scope) if prefix in scope}

    def _leaf(self, node: Any) -> str:
        if not node._tag:
            return f"<!--{node._text or ''}-->"
        return f"<?{node._tag} {node._text}?>" if node._text else f"<?{node._tag}?>"

    def _start(self, name: str, declared: list[tuple[str, str]], attributes: list[tuple[str, str]]) -> str:
        return f"<{name}" + "".join([f" {key}={_quoted(value)}" for key, value in declared + attributes])

    def _end(self, node: Any, name: str) -> str | None:
        """Returns the end tag, or closes the start tag if there is to be none."""
        if node._text is not None or node._children:
            return f"</{name}>"
        self.out.append("/>")
        return None

    def _gaps(self, node: Any, depth: int) -> Iterator[str]:
        """Yields what goes before each child, and then before the end tag."""
        return iter(())

    def text(self, text: str, parent: Any = None) -> str:
        return _escaped(text).replace("\r", "&#13;")


class PrettyXmlWriter(XmlWriter):
    def __init__(self) -> None:
        super().__init__()
        self._mixed: set[Any] = set()

    def _gaps(self, node: Any, depth: int) -> Iterator[str]:
        if node._text or node._parent in self._mixed or any(child._tail for child in node._children):
            self._mixed.add(node)
        elif node._children:
            yield from ["\n" + "  " * (depth + 1)] * len(node._children)
            yield "\n" + "  " * depth


class HtmlWriter(XmlWriter):
    def write(self, top: Any) -> str:
        source = top._origin.source() if top._origin and top._origin.type == "html" else ""
        # The host does not say whether an empty attribute had its `=""`, so the source is searched for a bare one.
        self._is_bare = functools.cache(lambda name: re.search(rf"\s{re.escape(name)}(?:[/>]|\s+[^\s=])", source))
        return super().write(top)

    def _start(self, name: str, declared: list[tuple[str, str]], attributes: list[tuple[str, str]]) -> str:
        parts = [f"<{name}"]
        for key, value in declared + attributes:
            if key in ("href", "src", "action") or (name, key) == ("a", "name"):
                value = quote(value.lstrip(" \t\n\r"), _GRAPHIC)
            value = _escaped(value)
            if key.lower() in BOOLEAN or not value and self._is_bare(key):
                parts.append(key)
            elif '"' in value and "'" not in value:
                parts.append(f"{key}='{value}'")
            else:
                parts.append(key + '="' + value.replace('"', "&quot;") + '"')
        return " ".join(parts)

    def _end(self, node: Any, name: str) -> str | None:
        if name not in VOID and (name != "li" or node._text is not None or node._children):
            return f"</{name}>"
        self.out.append(">")
        return None

    def text(self, text: str, parent: Any = None) -> str:
        return text if parent is not None and parent._tag in ("script", "style") else _escaped(text)


class PrettyHtmlWriter(HtmlWriter):
    def _gaps(self, node: Any, depth: int) -> Iterator[str]:
        children = node._children
        if not children or node._tag.startswith("p"):
            return
        has_several = len(children) > 1 or node._text or children[0]._tail
        is_spread = has_several and _BLOCKS.fullmatch(node._tag)
        yield "\n" if is_spread and not node._text else ""
        for before in children[:-1]:
            yield "\n" if not before._tail and _BLOCKS.fullmatch(before._tag) else ""
        yield "\n" if is_spread and not children[-1]._tail else ""


class _CopyWriter(XmlWriter):
    """This writer makes XML of any tree, node for node. HTML allows names and comments that XML does not."""

    def _leaf(self, node: Any) -> str:
        return super()._leaf(node) if node._tag else f"<!--{re.sub('^>|(?<=-)>|(?<=--!)>', ' >', node._text or '')}-->"

    def _start(self, name: str, declared: list[tuple[str, str]], attributes: list[tuple[str, str]]) -> str:
        kept = [pair for pair in attributes if not pair[0].startswith("xmlns") and not _NOT_IN_NAMES.search(pair[0])]
        return super()._start(_NOT_IN_NAMES.sub("_", name), declared, kept)

    def _end(self, node: Any, name: str) -> str | None:
        return f"</{_NOT_IN_NAMES.sub('_', name)}>"


def for_host(node: Any) -> str:
    return _CopyWriter().write(node)
