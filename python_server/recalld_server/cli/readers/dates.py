"""Times as people and programs write them. Nothing ambiguous is guessed."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:(?<=\d)t|,? (?:at )?)(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m))"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?= \d{4}$|$)"
)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_NUMERIC_DATE = re.compile(r"(\d{1,4}) ?([-/.年]) ?(\d\d?) ?[-/.月] ?(\d{1,4})[.日]?")
_TOKEN = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]+)")
# Spreadsheets count days from here. These serial numbers are the years 1954 to 2118.
_SERIAL_ZERO = datetime(1899, 12, 30)
_SERIALS = range(20_000, 80_000)
# Unix times from 1973 to 5138, in seconds or in thousandths, millionths or billionths of one.
_FIRST_UNIX_TIME, _LAST_UNIX_TIME = 10**8, 10**11


class Dates:
    """Reads one file's times. Its other dates may settle whether 01/02/2024 is in January."""

    def __init__(
        self, order: str | None, zone: tzinfo, survey: Callable[["Dates"], None] | None = None
    ) -> None:
        """`survey` reads all of the file's times with the reader that it is given."""
        self._order = order
        self._zone = zone
        self._survey = survey
        self._surveying = False
        # The orders in which every date of the file can be read.
        self._possible = set(ORDERS)

    def read(self, field: str, value: Any) -> datetime:
        try:
            moment = self._read(str(value).strip())
            zoned = moment if moment.tzinfo else moment.replace(tzinfo=self._zone)
            return zoned.astimezone(UTC)
        except _UnsettledError as error:
            raise ValueError(f"{field} {value!r} {error}") from None
        except (ValueError, OverflowError):
            raise ValueError(
                f"{field} {str(value)[:60]!r} is not a time: write one such as 2025-03-01 or"
                " 2025-03-01T09:30+01:00"
            ) from None

    def _read(self, text: str) -> datetime:
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        text = _WEEKDAY.sub("", " ".join(text.lower().split()))
        if re.fullmatch(r"\d{8}t[\d.z+-]+", text):
            return datetime.fromisoformat(text.upper())
        if found := _TIME.search(text):
            day = self._day(text[: found.start()] + text[found.end() :])
            return datetime.combine(day, _time_of_day(found))
        return datetime.combine(self._day(text), time())

    def _day(self, text: str) -> date:
        if not (found := _NUMERIC_DATE.fullmatch(text)):
            return _with_month_name(text)
        first, separator, second, third = found.groups()
        if len(first) == 4:
            return date(int(first), int(second), int(third))
        readings = {
            order: day for order in ORDERS if (day := _in_order(order, first, second, third))
        }
        if not readings:
            raise ValueError
        if self._order:
            if self._order not in readings:
                raise _UnsettledError(f"is no date in --date-order {self._order}")
            return readings[self._order]
        # The day comes first in 1.2.2024, unless the file's other dates say otherwise.
        return self._settle(readings, usual="dmy" if separator == "." else "")

    def _settle(self, readings: dict[str, date], usual: str) -> date:
        if self._surveying:
            self._possible &= readings.keys()
        if len(set(readings.values())) == 1 or self._surveying:
            return next(iter(readings.values()))
        if survey := self._survey:
            surveyor, self._survey = Dates("", self._zone), None
            surveyor._surveying = True
            survey(surveyor)
            self._possible = surveyor._possible
        if usual in self._possible and usual in readings:
            return readings[usual]
        if len(days := {day for order, day in readings.items() if order in self._possible}) == 1:
            return days.pop()
        choices = " or ".join(f"{order} for {day}" for order, day in readings.items())
        raise _UnsettledError(f"is ambiguous: add --date-order {choices}")


class _UnsettledError(Exception):
    """The value is a date in some order, but not plainly in one."""


def _from_number(text: str) -> datetime:
    if len(text) == 8 and text.isdigit():
        return datetime.strptime(text, "%Y%m%d")
    if len(text) == 14 and text.isdigit():
        return datetime.strptime(text, "%Y%m%d%H%M%S")
    number = float(text.replace(",", "."))
    if int(number) in _SERIALS:
        return _SERIAL_ZERO + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if _FIRST_UNIX_TIME <= number / per_second < _LAST_UNIX_TIME:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError


def _time_of_day(found: re.Match[str]) -> time:
    hour, zone = int(found["hour"]), UTC if found["utc"] else None
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microsecond, zone)


def _year(text: str) -> int:
    if len(text) not in (2, 4):
        raise ValueError
    return int(text) if len(text) == 4 else int(text) + (1900 if int(text) >= 50 else 2000)


def _in_order(order: str, *numbers: str) -> date | None:
    part = dict(zip(order, numbers, strict=True))
    try:
        day = date(_year(part["y"]), int(part["m"]), int(part["d"]))
    except ValueError:
        return None
    return day if len(part["d"]) <= 2 else None


def _with_month_name(text: str) -> date:
    tokens = _TOKEN.findall(text)
    (word,) = (word for _, word in tokens if word and word != "of")
    (month,) = (n for n, name in enumerate(_MONTHS, 1) if len(word) > 2 and name.startswith(word))
    day, year = (number for number, _ in tokens if number)
    if len(day) == 4:
        day, year = year, day
    return date(_year(year), month, int(day))
