from datetime import UTC, datetime

import pytest

from sessionmem.text.periods import find_period, parse_period

NOW = datetime(2026, 5, 13, 15, 30, tzinfo=UTC)  # a Wednesday


def span(period):
    return f"{period.start:%Y-%m-%d %H:%M} {period.end:%Y-%m-%d %H:%M}".replace(" 00:00", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-01", "2026-03-01 2026-03-02"),
        ("2026-03", "2026-03-01 2026-04-01"),
        ("2025", "2025-01-01 2026-01-01"),
        ("2026-03-01T10:00:00Z", "2026-03-01 10:00 2026-03-01 10:00"),
        ("March", "2026-03-01 2026-04-01"),
        ("Q3", "2025-07-01 2025-10-01"),
        ("last weekend", "2026-05-09 2026-05-11"),
        ("november", "2025-11-01 2025-12-01"),
        ("last May", "2025-05-01 2025-06-01"),
        ("Sept 2025", "2025-09-01 2025-10-01"),
        ("3rd of March", "2026-03-03 2026-03-04"),
        ("Dec 24, 2024", "2024-12-24 2024-12-25"),
        ("last week of April", "2026-04-24 2026-05-01"),
        ("2 weeks ago", "2026-04-29 15:30 2026-04-29 15:30"),
        ("a month ago", "2026-04-13 15:30 2026-04-13 15:30"),
        ("3d", "2026-05-10 15:30 2026-05-10 15:30"),
        ("yesterday", "2026-05-12 2026-05-13"),
        ("Monday", "2026-05-11 2026-05-12"),
        ("last Wednesday", "2026-05-06 2026-05-07"),
        ("last week", "2026-05-04 2026-05-11"),
        ("this month", "2026-05-01 2026-06-01"),
        ("last 3 days", "2026-05-10 15:30 2026-05-13 15:30"),
        ("summer 2025", "2025-06-01 2025-09-01"),
    ],
)
def test_typed_dates(text, expected):
    assert span(parse_period(text, NOW)) == expected


@pytest.mark.parametrize("text", ["", "soon", "2026-13-01", "31 February", "9999 years ago"])
def test_what_is_no_date(text):
    assert parse_period(text, NOW) is None


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("what broke in March?", "2026-03-01 2026-04-01"),
        ("the fix from last week that we reverted", "2026-05-04 2026-05-11"),
        ("what did I ask on 8 May, 2023?", "2023-05-08 2023-05-09"),
        ("which call may fail?", None),
        ("why is the buffer 2048 bytes", None),
        ("the bug in v1.2023.4", None),
        ("what is in logs/2026-03-01/app", None),
        ("Rome 2000 years ago", None),
    ],
)
def test_time_words_in_a_question(question, expected):
    mention = find_period(question, NOW)
    assert (mention and span(mention.period)) == expected
