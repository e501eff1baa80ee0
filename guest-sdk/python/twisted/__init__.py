"""The part of Twisted that Scrapy projects use: failures, Deferreds, timers and error classes."""

import sys

from ._absent import AbsentFinder

#: The version whose behaviour this package follows.
__version__ = "26.10.0"

# As the last finder, it is asked only about what has no file.
sys.meta_path.append(AbsentFinder())
