"""Writes Claude Code's edits in the `*** Begin Patch` form.

Its own `structuredPatch` is not used, because that turns tabs into spaces.
"""

from sessionmem.importers.claude.state import Replacement
from sessionmem.text import patches

MAX_GROWTH = 16 * 1024 * 1024


def patch(path: str, replacements: list[Replacement], content: str | None, original: str | None = None) -> str:
    """With the `original` file, hunks hold whole lines and only what changed. Without it, the strings as given."""
    if content is None and len(replacements) == 1 and not replacements[0].old and not original:
        content = replacements[0].new
    if content is not None and not original:
        return patches.write([patches.addition(path, content)])
    after = content if content is not None or not original else _applied(original, replacements)
    versions = [(original, after)] if original and after is not None else [(r.old, r.new) for r in replacements]
    return patches.write([patches.update(path, versions)])


def _applied(text: str, replacements: list[Replacement]) -> str | None:
    for change in replacements:
        count = (text.count(change.old) if change.everywhere else int(change.old in text)) if change.old else 0
        if not count or len(text) + count * len(change.new) > MAX_GROWTH:
            return None
        text = text.replace(change.old, change.new, count)
    return text
