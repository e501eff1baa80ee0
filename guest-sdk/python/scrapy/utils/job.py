"""The job's folder, which only the host can write."""

from __future__ import annotations

from scrapy.settings import BaseSettings


def job_dir(settings: BaseSettings) -> str | None:
    return str(settings["JOBDIR"]) if settings["JOBDIR"] else None
