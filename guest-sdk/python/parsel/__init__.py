"""This package has parsel's interface. The documents stay in the host, which also runs the queries."""

from . import xpathfuncs
from .csstranslator import css2xpath
from .selector import Selector, SelectorList

__all__ = ["Selector", "SelectorList", "css2xpath", "xpathfuncs"]
#: This is the release of parsel whose behaviour the package has.
__version__ = "1.12.1"
