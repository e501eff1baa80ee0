"""Helpers that find the project's settings and its data folder."""

from __future__ import annotations

import os
from pathlib import Path

from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings
from scrapy.utils.conf import closest_scrapy_cfg, get_config, init_env

ENVVAR = "SCRAPY_SETTINGS_MODULE"
DATADIR_CFG_SECTION = "datadir"


def inside_project() -> bool:
    return bool(os.environ.get(ENVVAR) or closest_scrapy_cfg())


def project_data_dir(project: str = "default") -> str:
    if not inside_project():
        raise NotConfigured("Not inside a project")
    if chosen := get_config().get(DATADIR_CFG_SECTION, project, fallback=None):
        return chosen
    return str(Path(closest_scrapy_cfg()).resolve().parent / ".scrapy" if closest_scrapy_cfg() else ".scrapy")


def data_path(path: str | os.PathLike[str], createdir: bool = False) -> str:
    """Returns a relative path as one in the project's data folder, and an absolute one as it is."""
    full = Path(project_data_dir() if inside_project() else ".scrapy", path)
    if createdir:
        full.mkdir(parents=True, exist_ok=True)
    return str(full)


def get_project_settings() -> Settings:
    """Returns new settings with the values of the project's settings module."""
    if ENVVAR not in os.environ:
        init_env(os.environ.get("SCRAPY_PROJECT", "default"))
    settings = Settings()
    if module := os.environ.get(ENVVAR):
        if any(mark in module for mark in "\"'#;"):
            raise ValueError(
                f"{module} is no module's name; in scrapy.cfg, write it with no quotes and no comment on its line"
            )
        settings.setmodule(module)
    for name in ("CHECK", "PROJECT", "PYTHON_SHELL", "SETTINGS_MODULE"):
        if (value := os.environ.get(f"SCRAPY_{name}")) is not None:
            settings.set(name, value)
    return settings
