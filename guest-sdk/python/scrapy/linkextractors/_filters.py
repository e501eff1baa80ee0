"""This module holds the tests that a link extractor applies to a URL."""

import re
from collections.abc import Iterable
from typing import Any

from ..utils.misc import arg_to_iter

_FILES = {
    "archives": "7z 7zip apk bz2 dmg iso jar rar tar tar.gz xz zip",
    "audio": "aac aiff au mid mp3 ogg ra wav wma",
    "documents": "doc docb docm docx dotm dotx odg odp ods odt pdf potm potx pps ppt pptm pptx xls xlsm xlsx xltm xltx",
    "images": "ai bmp cdr drw dxf eps gif ico jpeg jpg mng pct png ps psp pst svg tif tiff webp",
    "programs": "bat bin cpl exe hta js msi msp py rb sh",
    "video": "3gp asf asx avi flv m4a m4v mov mp4 mpg qt rm swf webm wmv",
    "others": "css rss",
}

#: Links to files with these extensions are passed over, unless `deny_extensions` is given.
IGNORED_EXTENSIONS = " ".join(_FILES.values()).split()

SCHEMES = ("http://", "https://", "file://", "ftp://")

#: This takes the authority, and the path less its parameters, out of a URL that has one of `SCHEMES`.
authority_and_path = re.compile(r"\w++://([^/?#]*+)((?:[^/?#]*+/)*+[^;?#]*+)").match


def compiled(patterns: Any) -> list[re.Pattern[str]]:
    return [re.compile(one) if isinstance(one, str) else one for one in arg_to_iter(patterns)]


def any_matches(patterns: Iterable[re.Pattern[str]], text: str) -> bool:
    for pattern in patterns:  # noqa: SIM110
        if pattern.search(text):
            return True
    return False
