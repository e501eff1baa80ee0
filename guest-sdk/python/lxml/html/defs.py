"""This module sorts HTML's names into sets."""

from .._serialize import VOID


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


empty_tags = VOID | _names("embed source track wbr")
link_attrs = _names(
    "action archive background cite classid codebase data dynsrc formaction href longdesc lowsrc profile src usemap"
) | {"xlink:href"}
frame_tags = _names("frame frameset noframes")
list_tags = _names("dd dir dl dt li menu ol ul")
table_tags = _names("caption col colgroup table tbody td tfoot th thead tr")
block_tags = (
    list_tags
    | table_tags
    | _names("address blockquote center del div fieldset form h1 h2 h3 h4 h5 h6 hr ins isindex legend noscript")
    | _names("optgroup option p pre")
)
tags = (
    block_tags
    | empty_tags - {"frame"}
    | _names("html head body title script style frameset iframe applet object map canvas audio video svg math")
    | _names("article aside details figcaption figure footer header hgroup nav section summary")
    | _names("button command datalist keygen label meter output progress select textarea")
    | _names("a abbr acronym bdo cite code dfn em kbd mark q rp rt ruby samp span strong sub sup time var")
    | _names("b big blink font i marquee s small strike tt u")
)

_ARIA = """
    activedescendant atomic autocomplete braillelabel brailleroledescription busy checked colcount colindex colindextext
    colspan controls current describedby description details disabled dropeffect errormessage expanded flowto grabbed
    haspopup hidden invalid keyshortcuts label labelledby level live modal multiline multiselectable orientation owns
    placeholder posinset pressed readonly relevant required roledescription rowcount rowindex rowindextext rowspan
    selected setsize sort valuemax valuemin valuenow valuetext
"""
#: A cleaner keeps these attributes.
safe_attrs = (
    _names("accesskey class dir id lang role tabindex title")
    | _names(
        "alt charset cite coords datetime href hreflang ismap longdesc media nohref rel rev shape src target usemap"
    )
    | _names("accept accept-charset action checked cols disabled enctype for label maxlength method multiple name")
    | _names("prompt readonly rows selected size type value")
    | _names("abbr axis cellpadding cellspacing char charoff colspan frame headers rowspan rules scope span summary")
    | _names("align border clear color compact height hspace noshade nowrap start valign vspace width")
    | {f"aria-{name}" for name in _ARIA.split()}
)
