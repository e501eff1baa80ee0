"""This script runs once, inside componentize-py, and the memory that it leaves is the interpreter's snapshot.

The compiler shows the SDK and the bundled packages as /0. What this script copies to /1/python is /python to a plugin.
"""

import gc
import importlib
import pkgutil
import shutil
import sys

#: A plugin pays nothing to import these, but each makes every start a little slower. `wasmcrawl` must come
#: before `scrapy` and `parsel`, since its classes derive from theirs and they import its private modules.
PRELOADED = """
    _strptime base64 calendar collections copy csv dataclasses datetime decimal encodings.ascii encodings.idna
    encodings.latin_1 encodings.utf_16 encodings.utf_8_sig hashlib html importlib.resources math pathlib pkgutil random
    re string textwrap typing unicodedata urllib.parse uuid zoneinfo
    wasmcrawl.http wasmcrawl.linkextractors wasmcrawl.spidermiddlewares.httperror
    encodings.cp1252 itemadapter itemloaders.processors scrapy.loader scrapy.utils.response scrapy.utils.spider
    wasmcrawl._project.exports scrapy.downloadermiddlewares.retry scrapy.linkextractors scrapy.logformatter
    scrapy.spiderloader scrapy.statscollectors scrapy.utils.request
"""

#: These parts of the standard library need a screen or an installation, or are only data for its tools.
LEFT_OUT = "__pycache__ __phello__ config-* curses ensurepip idlelib pydoc_data tkinter turtle* venv"

SITE = "/python/site-packages"

sys.dont_write_bytecode = True
# A module keeps the path that it was imported from, so each is put where a plugin will find it.
shutil.copytree(
    "/0",
    SITE,
    ignore=lambda folder, _: ("bin", "bundled.txt", f"{__name__}.py") if folder == "/0" else (),
    copy_function=shutil.copyfile,
    dirs_exist_ok=True,
)
sys.path.insert(1, SITE)
# The host's interfaces are not among a plugin's files, so none could be imported later.
interfaces = pkgutil.iter_modules(importlib.import_module("wit_world.imports").__path__, "wit_world.imports.")
for name in (*(module.name for module in interfaces), *PRELOADED.split()):
    importlib.import_module(name)

exports = importlib.import_module("wasmcrawl._exports")
Compiler, Hooks, Manifest, Spider = exports.Compiler, exports.Hooks, exports.Manifest, exports.Spider

shutil.copytree("/python", "/1/python", ignore=shutil.ignore_patterns(*LEFT_OUT.split()), copy_function=shutil.copyfile)
gc.collect()
gc.freeze()
