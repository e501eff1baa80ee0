"""This module sorts HTML's names into sets."""

from .._serialize import VOID


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


empty_tags = VOID | _names("embed source track wbr")
link_attrs = _names(
    "action archive background cite classid codebase data dynsrc formaction href longdesc lowsrc profile src usemap"
)
frame_tags = _names("frame frameset noframes")
list_tags = _names("dd dir dl dt li menu ol ul")
table_tags = _names("caption col colgroup table tbody td tfoot th thead tr")
block_tags = (
    list_tags
    | table_tags
    | _names("address blockquote center del div fieldset form h1 h2 h3 h4 h5 h6 hr ins isindex legend noscript")
    | _names("optgroup option p pre")
)
