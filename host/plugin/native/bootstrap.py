"""This script is given to the user's Python with -c. Its first line of input holds the package that it runs."""

import sys

# Nothing is imported from the working directory, as nothing is by the `scrapy` command.
sys.path[:] = filter(None, sys.path)


def bootstrap() -> None:
    import importlib
    import json
    import os
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    package = "wasmcrawl_native"
    # The channel takes over this stream, whose buffer may already hold the next line.
    stream = open(os.dup(0), "rb")  # noqa: SIM115
    first = json.loads(stream.readline())
    sources = {package: "", **{f"{package}.{name}": source for name, source in first["modules"].items()}}

    class Importer:
        def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
            return ModuleSpec(name, self, is_package=name == package) if name in sources else None  # type: ignore[arg-type]

        def create_module(self, _: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            exec(compile(sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))

    sys.meta_path.insert(0, Importer())
    importlib.import_module(f"{package}.main").run(stream, first["launch"])


bootstrap()
