"""Long-term memory for applications: facts, passages and experience, scoped by tenant, user and agent."""

from sessionmem.memory.extractors import Extractor, Finding, LLMExtractor
from sessionmem.memory.facade import AsyncMemory, Memory
from sessionmem.memory.results import Erased, ExperienceStore, Fact, Passage, Recall, Receipt

__all__ = [
    "AsyncMemory",
    "Erased",
    "ExperienceStore",
    "Extractor",
    "Fact",
    "Finding",
    "LLMExtractor",
    "Memory",
    "Passage",
    "Recall",
    "Receipt",
]
