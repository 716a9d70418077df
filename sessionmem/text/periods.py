"""Dates as people type them: "2 weeks ago", "March", "last Friday", "8 May 2023". Each names a stretch of time.

Calendar dates are in UTC, as sessionmem shows them. Words that count from now ("yesterday") follow the clock of `now`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_VAGUE = {"a": 1, "an": 1, "a couple of": 2, "a couple": 2, "a few": 3, "few": 3, "several": 4}
_FIRST_YEAR = 1990  # An earlier time in a question is its topic, not when it was talked of.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SHORT_UNITS = {"s": "second", "sec": "second", "m": "minute", "min": "minute", "h": "hour", "hr": "hour"}
_SHORT_UNITS |= {"d": "day", "w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"}

_MONTH = f"(?P<month>{'|'.join([*MONTHS, 'sept', *(month[:3] for month in MONTHS)])})\\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = f"(?P<count>\\d{{1,4}}|{'|'.join([*_NUMBERS, *_VAGUE])})"
_UNIT = "(?P<unit>second|minute|hour|day|week|month|year)s?"
_ANY_UNIT = f"(?P<unit>second|minute|hour|day|week|month|year|{'|'.join(_SHORT_UNITS)})s?"
_LEADS_TO_TIME = re.compile(
    r"\b(in|on|of|during|since|from|before|after|until|around|by|last|this|early|mid|late|between|and)[\s-]+(the )?$"
)


class Period(NamedTuple):
    """From `start` up to, but not including, `end`. `rough` is how far off the speaker may well be."""

    start: datetime
    end: datetime
    rough: timedelta = timedelta(0)

    @property
    def last(self) -> datetime:
        """The last millisecond inside."""
        return max(self.start, self.end - timedelta(milliseconds=1))


class Mention(NamedTuple):
    """A period named inside a longer text, at `text[start:end]`."""

    period: Period
    start: int
    end: int


def parse_period(text: str, now: datetime) -> Period | None:
    """The period that the whole text names. Without a year, the latest such period that has begun by `now`."""
    text = " ".join(text.lower().split())
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:.*", text):
            moment = datetime.fromisoformat(text.upper())
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            return Period(moment, moment + timedelta(milliseconds=1))
        for pattern, read, _ in _FORMS:
            if match := re.fullmatch(pattern, text):
                return read(match.groupdict(), now)
    except (ValueError, OverflowError):
        pass
    return None


def find_period(text: str, now: datetime) -> Mention | None:
    """The most exact period that a sentence names. "May" and "2048" count only after a word like "in"."""
    text = text.lower()
    if not _HINT.search(text):
        return None
    for pattern, read, certainty in _FORMS:
        for match in re.finditer(f"(?<![\\w./-])(?:{pattern})(?![\\w/-]|\\.\\w)", text) if certainty else ():
            if certainty == _SURE or _LEADS_TO_TIME.search(text, max(match.start() - 80, 0), match.start()):
                with suppress(ValueError, OverflowError):
                    if (period := read(match.groupdict(), now)).start.year >= _FIRST_YEAR:
                        return Mention(period, *match.span())
    return None


_Parts = dict[str, str]


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _add(moment: datetime, count: int, unit: str) -> datetime:
    if unit in _SECONDS:
        return moment + timedelta(seconds=count * _SECONDS[unit])
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * (12 if unit == "year" else 1), 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    last_day = ((first + timedelta(days=31)).replace(day=1) - timedelta(days=1)).day
    return first.replace(day=min(moment.day, last_day))


def _one(start: datetime, unit: str) -> Period:
    return Period(start, _add(start, 1, unit))


def _calendar(parts: _Parts, now: datetime) -> Period:
    name = parts.get("month") or "1"
    month = int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1
    day = int(parts.get("day") or 1)
    year = int(parts.get("year") or now.year - ((month, day) > (now.month, now.day)))
    if parts.get("last") and (year, month) == (now.year, now.month):
        year -= 1
    unit = "day" if parts.get("day") else "month" if parts.get("month") else "year"
    return _one(datetime(year, month, day, tzinfo=UTC), unit)


def _part_of_month(parts: _Parts, now: datetime) -> Period:
    start, end, _ = _calendar(parts, now)
    week = {"first": 0, "second": 1, "third": 2, "fourth": 3}.get(parts["part"].split()[0])
    if week is not None:
        return _one(start + timedelta(weeks=week), "week")
    if parts["part"].startswith("last"):
        return Period(end - timedelta(weeks=1), end)
    third = 0 if parts["part"].startswith(("early", "beginning", "start")) else 1 if "mid" in parts["part"] else 2
    return Period(start + (end - start) * third / 3, start + (end - start) * (third + 1) / 3, timedelta(days=3))


def _season(parts: _Parts, now: datetime) -> Period:
    start = _calendar(parts | {"month": str(_SEASONS[parts["season"]])}, now).start
    return Period(start, _add(start, 3, "month"), timedelta(weeks=2))


def _quarter(parts: _Parts, now: datetime) -> Period:
    start = _calendar(parts | {"month": str(3 * int(parts["quarter"]) - 2)}, now).start
    return Period(start, _add(start, 3, "month"))


def _weekend(_: _Parts, now: datetime) -> Period:
    monday = _midnight(now) - timedelta(now.weekday())
    return Period(monday - timedelta(2), monday)


def _count(parts: _Parts) -> tuple[int, str]:
    count = parts["count"] or "1"
    number = int(count) if count.isdigit() else _VAGUE.get(count) or _NUMBERS.index(count)
    return number, _SHORT_UNITS.get(parts["unit"], parts["unit"])


def _ago(parts: _Parts, now: datetime) -> Period:
    count, unit = _count(parts)
    moment = _add(now, -count, unit)
    return Period(moment, moment, max((now - moment) / 4, (_add(moment, 1, unit) - moment) / 2))


def _past(parts: _Parts, now: datetime) -> Period:
    count, unit = _count(parts)
    return Period(_add(now, -count, unit), now)


def _this_or_last(parts: _Parts, now: datetime) -> Period:
    today, unit = _midnight(now), parts["unit"]
    starts = {"week": today - timedelta(now.weekday()), "month": today.replace(day=1)}
    start = starts.get(unit) or today.replace(month=1, day=1)
    return _one(start if parts["which"] == "this" else _add(start, -1, unit), unit)


def _weekday(parts: _Parts, now: datetime) -> Period:
    back = (now.weekday() - _DAYS.index(parts["weekday"])) % 7 or (7 if parts["last"] else 0)
    return _one(_midnight(now) - timedelta(back), "day")


def _days_back(days: int) -> Callable[[_Parts, datetime], Period]:
    return lambda _, now: _one(_midnight(now) - timedelta(days), "day")


_ALONE, _LED, _SURE = range(3)  # In a sentence, a form never counts, counts after a word like "in", or always does.
_PART = r"(?P<part>(?:first|second|third|fourth|last) week of|(?:beginning|start|middle|end) of|early|mid|late)"
_FORMS: list[tuple[str, Callable[[_Parts, datetime], Period], int]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _calendar, _SURE),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar, _SURE),
    (rf"{_MONTH} {_DAY}(?:(?:, ?| ){_YEAR})?", _calendar, _SURE),
    (rf"{_PART}[ -]{_MONTH}(?:,? {_YEAR})?", _part_of_month, _SURE),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar, _SURE),
    (rf"{_YEAR}[-/](?P<month>\d\d?)", _calendar, _LED),
    (rf"{_COUNT} ?{_ANY_UNIT} (?:ago|back)", _ago, _SURE),
    (rf"(?P<count>\d{{1,4}}) ?{_ANY_UNIT}", _ago, _ALONE),
    (rf"(?:the )?(?:past|last) {_COUNT} {_UNIT}", _past, _SURE),
    (rf"(?:the )?past (?P<count>){_UNIT}", _past, _SURE),
    (r"(?P<which>this|last) (?P<unit>week|month|year)", _this_or_last, _SURE),
    (r"last weekend", _weekend, _SURE),
    (rf"q(?P<quarter>[1-4])(?: (?:of )?{_YEAR})?", _quarter, _LED),
    (r"(?:the )?day before yesterday", _days_back(2), _SURE),
    (r"yesterday|last night", _days_back(1), _SURE),
    (r"today|this (?:morning|afternoon|evening)", _days_back(0), _SURE),
    (r"now", lambda _, now: Period(now, now), _ALONE),
    (rf"(?P<last>last) {_MONTH}", _calendar, _SURE),
    (rf"(?P<last>last) (?P<weekday>{'|'.join(_DAYS)})", _weekday, _SURE),
    (rf"(?P<last>)(?P<weekday>{'|'.join(_DAYS)})", _weekday, _LED),
    (rf"(?:last )?(?P<season>{'|'.join(_SEASONS)})(?: (?:of )?{_YEAR})?", _season, _LED),
    (_MONTH, _calendar, _LED),
    (_YEAR, _calendar, _LED),
]
_HINT = re.compile(
    rf"\b(?:(?:19|20)\d\d|q[1-4]|ago|back|past|last|this|today|yesterday|\w+day|sept|"
    rf"{'|'.join([*MONTHS, *_SEASONS, *(month[:3] for month in MONTHS)])})\b"
)
"""Spares most queries the compiling of every form."""
