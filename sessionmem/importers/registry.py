"""Every importer there is: the built-in ones, and those that other packages offer through an entry point."""

import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from sessionmem.importers.protocol import Importer

ENTRY_POINT_GROUP = "sessionmem.importers"

FALLBACK = "messages"
"""The importer that is asked only when no other claims a file."""

_BUILT_IN = (
    ("codex", "CodexImporter"),
    ("claude", "ClaudeImporter"),
    ("gemini", "GeminiImporter"),
    ("copilot", "CopilotImporter"),
    ("pi", "PiImporter"),
    ("opencode", "OpenCodeImporter"),
    ("cursor", "CursorImporter"),
    ("chatgpt", "ChatGPTImporter"),
    ("claude_ai", "ClaudeAIImporter"),
    ("agents_sdk.dumps", "DumpImporter"),
    ("agents_sdk.rows", "RowImporter"),
    ("agents_sdk.traces", "TraceImporter"),
    ("application", "ApplicationImporter"),
    ("messages", "MessagesImporter"),
)


@cache
def importers() -> Mapping[str, Importer]:
    """The importers by name. A plug-in that does not load, or takes a name in use, is left out with a warning."""
    from importlib.metadata import entry_points

    found: dict[str, Importer] = {}
    for module, name in _BUILT_IN:
        importer = getattr(import_module(f"sessionmem.importers.{module}"), name)()
        found[importer.name] = importer
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            importer = entry.load()()
            if found.setdefault(importer.name, importer) is not importer:
                raise ValueError(f"the name {importer.name!r} is taken")
        except Exception as error:
            warnings.warn(f"The importer {entry.value} is not used: {error}. Update or uninstall it.", stacklevel=2)
    return found
