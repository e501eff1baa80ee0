"""The spider that runs each function `test_*` of each module in `cases/`, and gives an item for each."""

import importlib
import inspect
import pkgutil
import traceback

import scrapy


async def outcomes(only):
    """Yields the outcome of each case whose name, as `module::function`, begins with `only`."""
    for module in pkgutil.iter_modules(importlib.import_module("cases").__path__):
        if not module.name.startswith(only.partition("::")[0]):
            continue
        try:
            names = vars(importlib.import_module(f"cases.{module.name}"))
        except Exception:
            yield {"case": module.name, "error": traceback.format_exc()}
            continue
        for name, function in list(names.items()):
            if name.startswith("test_") and (case := f"{module.name}::{name}").startswith(only):
                yield {"case": case, "error": await error_of(function)}


async def error_of(function):
    try:
        if inspect.isawaitable(result := function()):
            await result
    except Exception:
        return traceback.format_exc()
    return None


class Runner(scrapy.Spider):
    name = "unit"
    only = ""

    async def start(self):
        async for outcome in outcomes(self.only):
            yield outcome
