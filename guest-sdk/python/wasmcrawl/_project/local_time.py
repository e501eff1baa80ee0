"""This module makes local time the machine's. The sandbox's C library knows only UTC."""

import calendar
import gc
import io
import struct
import sys
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

#: The host puts a TZif file or a POSIX rule here, unless the machine's zone is UTC.
LOCAL_ZONE = "/etc/localtime"

#: Compiled code may still point at a method that has been replaced, so each is kept.
_replaced: list[Any] = []


def _zone(content: bytes) -> ZoneInfo:
    if not content.startswith(b"TZif"):
        # A file with no transitions follows the rule at its end.
        empty = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + bytes(7)
        content = empty + empty + b"\n" + content + b"\n"
    return ZoneInfo.from_file(io.BytesIO(content))


def _replace(kind: type, **methods: Any) -> None:
    """Changes a built-in class in place, since a subclass would not reach the modules that have imported it."""
    (attributes,) = gc.get_referents(vars(kind))
    _replaced.extend(attributes.get(name) for name in methods)
    attributes.update(methods)
    sys._clear_internal_caches()  # type: ignore[attr-defined, unused-ignore]


def _localize_datetime(zone: ZoneInfo) -> None:
    now, at = vars(datetime)["now"], vars(datetime)["fromtimestamp"]
    timestamp, astimezone = datetime.timestamp, datetime.astimezone

    def aware(moment: datetime) -> datetime:
        return moment.replace(tzinfo=zone) if moment.utcoffset() is None else moment

    def local_now(cls: type, tz: tzinfo | None = None) -> Any:
        return now(cls, tz or zone).replace(tzinfo=tz)

    def local_at(cls: type, timestamp: float, tz: tzinfo | None = None) -> Any:
        return at(cls, timestamp, tz or zone).replace(tzinfo=tz)

    def local_astimezone(self: datetime, tz: tzinfo | None = None) -> datetime:
        there = astimezone(aware(self), tz or zone)
        return there if tz else there.replace(tzinfo=timezone(there.utcoffset() or timedelta(), there.tzname() or ""))

    _replace(
        datetime,
        now=classmethod(local_now),
        fromtimestamp=classmethod(local_at),
        timestamp=lambda self: timestamp(aware(self)),
        astimezone=local_astimezone,
    )
    _replace(
        date,
        today=classmethod(lambda cls: cls.fromtimestamp(time.time())),
        fromtimestamp=classmethod(lambda cls, seconds: cls(*at(datetime, seconds, zone).timetuple()[:3])),
    )


def _localize_time(zone: ZoneInfo) -> None:
    strftime, asctime = time.strftime, time.asctime

    def offset(moment: datetime) -> int:
        return int((moment.utcoffset() or timedelta()).total_seconds())

    def localtime(seconds: float | None = None) -> time.struct_time:
        moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, zone)
        return time.struct_time((*moment.timetuple(), moment.tzname(), offset(moment)))

    def mktime(fields: Any) -> float:
        return datetime.fromtimestamp(calendar.timegm(fields), UTC).replace(tzinfo=zone).timestamp()

    def local_strftime(form: str, fields: Any = None) -> str:
        fields = fields or localtime()
        if getattr(fields, "tm_zone", None):
            form = "%%".join(part.replace("%Z", fields.tm_zone) for part in form.split("%%"))
        return strftime(form, fields)

    winter, summer = sorted((datetime.now(zone).replace(month=month, day=1) for month in (1, 7)), key=offset)
    functions: dict[str, Any] = {
        "localtime": localtime,
        "mktime": mktime,
        "strftime": local_strftime,
        "asctime": lambda fields=None: asctime(fields or localtime()),
        "ctime": lambda seconds=None: asctime(localtime(seconds)),
    }
    vars(time).update(
        functions,
        timezone=-offset(winter),
        altzone=-offset(summer),
        daylight=int(offset(winter) != offset(summer)),
        tzname=(winter.tzname(), summer.tzname()),
    )


def adopt() -> None:
    with open(LOCAL_ZONE, "rb") as file:
        zone = _zone(file.read())
    _localize_datetime(zone)
    _localize_time(zone)
