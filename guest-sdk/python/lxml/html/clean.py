"""This module gives the names of the package lxml_html_clean, which must be listed among the requirements."""

import importlib
from typing import Any

_cleaning = importlib.import_module("lxml_html_clean")


def __getattr__(name: str) -> Any:
    return getattr(_cleaning, name)
