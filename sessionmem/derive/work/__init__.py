"""What a session did: edits, checks, errors, commits, claims and the use of skills."""

from sessionmem.derive.work.paths import is_outside, is_prose, is_test
from sessionmem.derive.work.types import (
    Action,
    CapabilityUse,
    Check,
    Claim,
    Commit,
    Delivery,
    Edit,
    Error,
    Fix,
    Read,
    Revert,
    Run,
    ToolCall,
    Transition,
    Verdict,
    Work,
)

__all__ = [
    "Action",
    "CapabilityUse",
    "Check",
    "Claim",
    "Commit",
    "Delivery",
    "Edit",
    "Error",
    "Fix",
    "Read",
    "Revert",
    "Run",
    "ToolCall",
    "Transition",
    "Verdict",
    "Work",
    "is_outside",
    "is_prose",
    "is_test",
]  # fmt: skip
