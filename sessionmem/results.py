"""The public name of every type that `Archive` and `Memory` return, and of the types inside those.

sessionmem itself imports this module only for type checkers, since it loads every answer.
"""

from sessionmem.answers.advice.types import Advice, Unused
from sessionmem.answers.annotate.tally import Annotated, Refusal
from sessionmem.answers.blame import Blame, GitCommit
from sessionmem.answers.correct import Corrected
from sessionmem.answers.entities import Entities, Entity
from sessionmem.answers.experience.finding import Experiences
from sessionmem.answers.experience.recording import Exchanged
from sessionmem.answers.export.types import Exported, ExportedFile
from sessionmem.answers.graph import Graph
from sessionmem.answers.ideas import Idea
from sessionmem.answers.labels import Labelled, Remark
from sessionmem.answers.notes import Noted
from sessionmem.answers.outline import OutlinedEpisode, OutlinedTurn
from sessionmem.answers.report.types import (
    Activity,
    ActivityGroup,
    Capability,
    Comparison,
    DecisionStory,
    Figure,
    Finding,
    Funnel,
    Measure,
    Report,
    Section,
    Summary,
    Tokens,
)
from sessionmem.answers.repository import ChangeStatus
from sessionmem.answers.restore.packet import Packet, PacketItem
from sessionmem.answers.resume import Resumption
from sessionmem.answers.review import Review, ReviewCandidate
from sessionmem.answers.search.results import Explanation, Hit, Moment, Search, Timeline
from sessionmem.answers.sessions import ListedSession, Project, Sessions
from sessionmem.answers.show import EventRange, Shown, ShownEvent
from sessionmem.answers.sql import Rows
from sessionmem.answers.trace.story import Alternative, Decision, PullRequest, Step, Trace
from sessionmem.answers.trace.story import Candidate as TraceCandidate
from sessionmem.derive.annotations import Title
from sessionmem.derive.corrections import Correction, Judgement
from sessionmem.derive.experience import Attempt, Experience, Overturn
from sessionmem.derive.graph import Edge, Node
from sessionmem.derive.work import Transition
from sessionmem.memory.results import Erased, Extraction, Fact, Passage, Recall, Receipt
from sessionmem.model import Event, Outcome, Problem, Result, Session, Sign, Source
from sessionmem.pipeline.check import Checked
from sessionmem.pipeline.coverage import SourceFile
from sessionmem.pipeline.erasure import Forgotten
from sessionmem.pipeline.gaps import Damage
from sessionmem.pipeline.hooklog import HookFailure, HookFiring, HookStatus
from sessionmem.pipeline.ingest import Ingested
from sessionmem.pipeline.privacy.remnants import Remnant
from sessionmem.pipeline.status import ProjectionStatus, Status
from sessionmem.sources.protocol import Skipped
from sessionmem.store.pins import Pin

__all__ = [
    "Activity", "ActivityGroup", "Advice", "Alternative", "Annotated", "Attempt", "Blame", "Capability", "ChangeStatus",
    "Checked", "Comparison", "Corrected", "Correction", "Damage", "Decision", "DecisionStory", "Edge", "Entities",
    "Entity", "Erased", "Event", "EventRange", "Exchanged", "Experience", "Experiences", "Explanation", "Exported",
    "ExportedFile", "Extraction", "Fact", "Figure", "Finding", "Forgotten", "Funnel", "GitCommit", "Graph", "Hit",
    "HookFailure", "HookFiring", "HookStatus", "Idea", "Ingested", "Judgement", "Labelled", "ListedSession", "Measure",
    "Moment", "Node", "Noted", "Outcome", "OutlinedEpisode", "OutlinedTurn", "Overturn", "Packet", "PacketItem",
    "Passage", "Pin", "Problem", "Project", "ProjectionStatus", "PullRequest", "Recall", "Receipt", "Refusal", "Remark",
    "Remnant", "Report", "Result", "Resumption", "Review", "ReviewCandidate", "Rows", "Search", "Section", "Session",
    "Sessions", "Shown", "ShownEvent", "Sign", "Skipped", "Source", "SourceFile", "Status", "Step", "Summary",
    "Timeline", "Title", "Tokens", "Trace", "TraceCandidate", "Transition", "Unused",
]  # fmt: skip
