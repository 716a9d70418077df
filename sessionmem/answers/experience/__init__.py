"""What was tried for a problem and what worked: finding, recording and exchanging experience."""

from sessionmem.answers.experience.finding import Experiences, as_text, find
from sessionmem.answers.experience.portable import Exchanged, ExperienceFile, export_to, import_from
from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.experience.recording import record
from sessionmem.derive.experience import Attempt, Experience

__all__ = [
    "Attempt",
    "Exchanged",
    "Experience",
    "ExperienceFile",
    "ExperienceReader",
    "Experiences",
    "as_text",
    "export_to",
    "find",
    "import_from",
    "record",
]
