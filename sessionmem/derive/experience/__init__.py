"""Experience: what each task of a session taught. `lessons` derives it from the dialogue and the work."""

from sessionmem.derive.experience.types import Account, Attempt, Experience, Lesson, Overturn, Recorded

__all__ = ["Account", "Attempt", "Experience", "Lesson", "Overturn", "Recorded"]
