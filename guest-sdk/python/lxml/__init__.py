"""This package has lxml's interface for parsing, searching and changing trees, over the host's parsers and XPath."""

#: This is the release of lxml whose behaviour the package has.
__version__ = "6.2.1"
