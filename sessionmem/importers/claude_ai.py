"""claude.ai's data export. A record is one conversation; docs/claude-ai.md says what becomes of it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sessionmem.importers.calls import Place, first
from sessionmem.importers.content import as_dict, as_id, as_list, as_time, decode, try_decode
from sessionmem.importers.lines import Json, ResumableReader, blocks_text, integer, seconds, strings
from sessionmem.importers.protocol import Draft, Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Kind, Origin

PRODUCER = "claude-ai"

_ROOT = "00000000-0000-4000-8000-000000000000"
_RICHER = 0.0001  # Of two exports of one state, that with content blocks counts.
_WRITERS = ("artifacts", "create_file")
_NOTICE = re.compile(
    r"(?:```\n)?(?:This block is not supported on your current device yet"
    r"|Viewing artifacts created via the Analysis Tool web feature preview isn.t yet supported on mobile)\.(?:\n```)?"
)
_THINKING = re.compile(r"<antThinking>(.*?)(?:</antThinking>|\Z)", re.DOTALL)
_ARTIFACT = re.compile(r"<antArtifact\b([^<>]*)>\n?(.*?)(?:</antArtifact>|\Z)", re.DOTALL)
_TITLE = re.compile(r'\btitle="([^"]*)"')


class ClaudeAIImporter:
    name = PRODUCER
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values = [as_dict(value) for value in head]
        if any("uuid" in value and isinstance(value.get("chat_messages"), list) for value in values):
            return Identity()
        files = [file for value in values for file in map(as_dict, as_list(value.get("data_files")))]
        if not any("export_url" in file for file in files):
            return None
        names = [name for file in files if re.fullmatch(r"conversations[\w-]*\.zip", name := first(file, "filename"))]
        return Identity(
            refusal=f"it only links to the parts of a claude.ai export. Download {', '.join(names) or 'the zips'} "
            "from the links in it, and ingest that."
        )

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, None, None)


class _Reader(ResumableReader[None]):
    def read(self, record: Record) -> Iterator[Item]:
        try:
            conversation = as_dict(decode(record.data))
        except ValueError as error:
            yield Fault(f"a conversation is {error}")
            return
        if as_id(conversation.get("uuid")) and isinstance(conversation.get("chat_messages"), list):
            yield from _conversation(record, conversation)
        else:
            yield Fault("not a claude.ai conversation")


def _conversation(record: Record, fields: Json) -> Iterator[Item]:
    session, messages = as_id(fields["uuid"]), [as_dict(message) for message in fields["chat_messages"]]
    revision = max(map(seconds, [fields.get("updated_at"), *(message.get("created_at") for message in messages)]))
    yield SessionDraft(
        id=session,
        producer=PRODUCER,
        title=first(fields, "name") or None,
        started=as_time(fields.get("created_at")),
        model=first(fields, "model") or None,
        revision=revision,
    )
    order = sorted(range(len(messages)), key=lambda place: _rank(messages[place]))
    shown = _shown([messages[place] for place in order], as_id(fields.get("current_leaf_message_uuid")))
    for number, place in enumerate(order):
        message = messages[place]
        at = Place(record=record, session=session, time=as_time(message.get("created_at")), undone=number not in shown)
        at.locator = as_id(message.get("uuid")) or str(place)
        at.revision = revision + _RICHER * bool(message.get("content"))
        for draft in _Message(at, f"/chat_messages/{place}", message).drafts():
            draft.lines, draft.pending = [], False  # An export is no live record: a missing result will not come.
            yield draft


def _rank(message: Json) -> tuple[int, float, bool]:
    """The array is not always in order, and a prompt can have the very time of its reply."""
    return integer(message.get("index")) or 0, seconds(message.get("created_at")), message.get("sender") != "human"


def _shown(messages: list[Json], leaf: str) -> set[int]:
    """The places of the current message, or else of the last, and of its ancestors.

    One that names no earlier message as its parent follows the one before. A reply cannot begin a branch, so where
    one has the root for its parent, that is only a default.
    """
    has_roots = not any(m.get("parent_message_uuid") == _ROOT and m.get("sender") != "human" for m in messages)
    places, parents = {_ROOT: -1} if has_roots else {}, []
    for place, message in enumerate(messages):
        parents.append(places.get(as_id(message.get("parent_message_uuid")), place - 1))
        if name := as_id(message.get("uuid")):
            places[name] = place
    shown, place = set(), places.get(leaf, len(messages) - 1)
    while place >= 0:
        shown.add(place)
        place = parents[place]
    return shown


class _Message:
    """A reply's texts are counted by themselves, so they keep their keys between an export's `text` and `content`."""

    def __init__(self, at: Place, pointer: str, fields: Json) -> None:
        self._at, self._pointer, self._fields = at, pointer, fields
        self._drafts: list[Draft] = []
        self._texts = 0
        self._open: dict[str, list[Draft]] = {}  # by id, or for want of one by tool

    def drafts(self) -> list[Draft]:
        at, fields = self._at, self._fields
        blocks = as_list(fields.get("content"))
        at.pointer = f"{self._pointer}/{'content' if blocks else 'text'}"
        if fields.get("sender") == "human":
            self._prompt(blocks)
        elif blocks:
            for number, block in enumerate(map(as_dict, blocks)):
                at.pointer = f"{self._pointer}/content/{number}"
                self._block(number, block)
        else:
            for text in _NOTICE.split(first(fields, "text")):
                self._reply(text)
        if blocks and first(fields, "text"):  # It joins the blocks.
            at.pointer = f"{self._pointer}/text"
            for draft in self._drafts:
                at.attach(draft)
        for number, upload in enumerate(map(as_dict, as_list(fields.get("attachments")))):
            if content := first(upload, "extracted_content"):
                at.pointer = f"{self._pointer}/attachments/{number}"
                self._add(f"upload:{number}", "context", f"{first(upload, 'file_name')}\n{content}", "environment")
        at.pointer = f"{self._pointer}/compaction_summary"
        self._add("summary", "compaction", blocks_text(as_list(fields.get("compaction_summary"))))
        return self._drafts

    def _add(self, key: str, kind: Kind, text: str, name: str | None = None) -> None:
        if text.strip():
            self._drafts.append(self._at.draft(f"{self._at.locator}:{key}", kind, text.strip(), name))

    def _prompt(self, blocks: list[Any]) -> None:
        """A message of uploads alone goes by their names."""
        fields = self._fields
        uploads = map(as_dict, as_list(fields.get("files")) + as_list(fields.get("attachments")))
        names = "\n".join(f"[file: {first(upload, 'file_name')}]".replace(": ]", "]") for upload in uploads)
        if "forgotten" not in as_dict(fields.get("content")):
            self._add("prompt", "user", blocks_text(blocks).strip() or first(fields, "text").strip() or names)

    def _block(self, number: int, block: Json) -> None:
        at, kind, tool = self._at, block.get("type"), first(block, "name")
        if ":text:" in first(block, "forgotten"):
            self._texts += 1
        elif kind == "thinking":
            self._add(str(number), "reasoning", first(block, "thinking"))
        elif kind == "tool_use":
            call = at.call(f"{at.locator}:{number}", tool, block.get("input"), {})
            call.text = f"{tool} {strings(block.get('input'))}" if tool in _WRITERS else call.text
            self._drafts.append(call)
            self._open.setdefault(first(block, "id") or tool, []).append(call)
        elif kind == "tool_result":
            if waiting := self._open.get(first(block, "tool_use_id")) or self._open.get(tool):
                _finish(at, waiting.pop(0), block)
        else:
            self._reply(first(block, "text"))

    def _reply(self, text: str) -> None:
        """In 2024, thoughts and artifacts stood inside the text."""
        self._texts += bool(text.strip())
        self._add(f"text:{self._texts}:thoughts", "reasoning", "\n".join(_THINKING.findall(text)))
        self._add(f"text:{self._texts}", "assistant", _ARTIFACT.sub(_fenced, _THINKING.sub("", text)))


def _fenced(artifact: re.Match[str]) -> str:
    title, fence = _TITLE.search(artifact[1]), "````" if "```" in artifact[2] else "```"
    return f"{title[1] if title else ''}\n{fence}\n{artifact[2].rstrip()}\n{fence}"


def _finish(at: Place, call: Draft, result: Json) -> None:
    """A command ran in the vendor's sandbox. It stays a plain tool, so that it counts as no work on a repository."""
    text, failed = blocks_text(result.get("content")), result.get("is_error")
    ran = as_dict(try_decode(text)) if call.name == "bash_tool" else {}
    if (code := integer(ran.get("returncode"))) is not None:
        text, failed, call.exit_code = first(ran, "stdout") + first(ran, "stderr"), code != 0, code
    at.finish(call, text, not failed if isinstance(failed, bool) else None)
