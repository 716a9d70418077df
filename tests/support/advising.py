"""Reading advice in tests."""

from datetime import UTC, datetime

from tests.support.transcripts import Transcript


def advice(archive, **wanted):
    return [one.advice for one in archive.review(of="advice", **wanted).candidates]


def lines(archive):
    return [one.line for one in advice(archive)]


def claude(day, **fields):
    transcript = Transcript(**fields)
    transcript.clock = datetime(2026, 3, day, 10, tzinfo=UTC)
    return transcript
