"""Long-term memory for applications: facts, passages and experience, scoped by tenant, user and agent."""

from sessionmem.memory.extractors import Extractor, Finding, KnownFact, LLMExtractor, Veto
from sessionmem.memory.facade import AsyncMemory, Memory
from sessionmem.memory.results import Erased, ExperienceStore, Extraction, Fact, Passage, Recall, Receipt

__all__ = [
    "AsyncMemory",
    "Erased",
    "ExperienceStore",
    "Extraction",
    "Extractor",
    "Fact",
    "Finding",
    "KnownFact",
    "LLMExtractor",
    "Memory",
    "Passage",
    "Recall",
    "Receipt",
    "Veto",
]
