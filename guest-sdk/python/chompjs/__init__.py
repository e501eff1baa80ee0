"""This package has chompjs's interface: it reads the objects and arrays in a script as Python's values."""

from .chompjs import parse_js_object, parse_js_objects

__all__ = ["parse_js_object", "parse_js_objects"]
#: This is the release of chompjs whose behaviour the package has.
__version__ = "1.4.1"
