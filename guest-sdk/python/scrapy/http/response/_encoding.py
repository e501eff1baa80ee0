"""This module guesses the encoding of a body that declares none, and decodes a body as a browser does."""

import codecs
import re

from w3lib.encoding import read_bom, to_unicode

#: Python leaves five bytes of Windows-1252 undefined, which browsers read as control characters.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

#: Text in each of these encodings is mostly in these letters. Bytes in another encoding seldom decode to them.
_SCRIPTS = (
    ("euc_jp", "[\u3040-\u30ff]", 0.2),
    ("cp932", "[\u3040-\u30ff]", 0.2),
    ("cp949", "[이다는의에을를가고하한지로기서은사도]", 0.15),
    ("gb18030", "[的一是不了在人有我中大为上个国，。]", 0.06),  # noqa: RUF001
    ("big5hkscs", "[的一是不了在人有我中大為上個國，。]", 0.06),  # noqa: RUF001
    ("cp1251", "(?<=[а-я])[аеиоу](?=[а-я])", 0.15),  # noqa: RUF001
)

_SAMPLE = 64 * 1024


def guess(body: bytes) -> str:
    """Returns the likeliest encoding. The host has a better detector, but only for the current call's response."""
    if body.isascii():
        return "cp1252"
    try:
        body.decode()
    except UnicodeDecodeError:
        pass
    else:
        return "utf-8"
    for encoding, letters, share in _SCRIPTS:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(body[:_SAMPLE])
        except (UnicodeDecodeError, LookupError):
            continue
        if len(re.findall(letters, text)) > share * (len(text) - len(text.encode("ascii", "ignore"))):
            return encoding
    return "cp1252"


def decode(body: bytes, encoding: str) -> str:
    """Returns the text. A byte order mark overrules `encoding`, and bytes that are not valid become U+FFFD."""
    marked, mark = read_bom(body)
    if marked and mark:
        body, encoding = body[len(mark) :], marked
    return (
        codecs.charmap_decode(body, "strict", _WINDOWS_1252)[0] if encoding == "cp1252" else to_unicode(body, encoding)
    )
