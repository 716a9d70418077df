"""ChatGPT's data export. A record is one conversation; docs/chatgpt.md says what becomes of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sessionmem.importers.chatgpt import text
from sessionmem.importers.content import as_dict, as_id, as_list, as_str, as_time, decode, digest
from sessionmem.importers.lines import ResumableReader, seconds
from sessionmem.importers.protocol import Draft, Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Kind, Origin

_NO_PARENT = ""
_PROJECT_PREFIX = "g-p-"
_BY_CONTENT: dict[str, tuple[Kind, str | None]] = {
    "user_editable_context": ("context", "instructions"),
    "model_editable_context": ("context", "memory"),
    "thoughts": ("reasoning", None),
}
_CHANNELS = ("commentary", "final")
_RUN_RESULTS = {"success": True, "failed_with_in_kernel_exception": False, "cancelled": False}


class MessageTree:
    """The `mapping` of a conversation, whatever links it lacks and even if they form a loop."""

    def __init__(self, mapping: dict[str, Any], current: str) -> None:
        nodes = {name: as_dict(node) for name, node in mapping.items() if name != _NO_PARENT}
        self.messages = {name: as_dict(node.get("message")) for name, node in nodes.items()}
        self.parents = _parents(nodes)
        self._children: dict[str, list[str]] = defaultdict(list)
        for name in sorted(nodes, key=self._time):
            self._children[self.parents[name]].append(name)
        # A missing node splits the tree. The parts that it cut off were not abandoned, so each has a thread.
        thread = self.lineage(current)
        top = self.parents[thread[-1]] if thread else None
        self._tops = sorted(self._children.keys() - nodes.keys(), key=lambda name: (name == top, name))
        self.shown = set(thread)
        for other in self._tops:
            if other != top:
                self.shown.update(self.lineage(self._newest_leaf(other)))

    def lineage(self, name: str) -> list[str]:
        """A node and its ancestors, nearest first."""
        names = []
        while name in self.parents:
            names.append(name)
            name = self.parents[name]
        return names

    def __iter__(self) -> Iterator[str]:
        """Parents before children, and abandoned branches before the one that replaced them."""
        for top in self._tops:
            yield from self._below(top)

    def _below(self, top: str) -> Iterator[str]:
        stack = [top]
        while stack:
            name = stack.pop()
            if name != top:
                yield name
            stack.extend(sorted(self._children.get(name, ()), key=self.shown.__contains__)[::-1])

    def _newest_leaf(self, top: str) -> str:
        leaves = [name for name in self._below(top) if name not in self._children]
        return max(reversed(leaves), key=self._time)

    def _time(self, name: str) -> float:
        return seconds(self.messages[name].get("create_time"))


def _parents(nodes: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Each node's parent, from `parent` or else from `children`, with every loop cut."""
    listed = {as_id(child): name for name, node in nodes.items() for child in as_list(node.get("children"))}
    parents = {name: as_id(node.get("parent")) or listed.get(name, _NO_PARENT) for name, node in nodes.items()}
    reached_from: dict[str, str] = {}
    for first in nodes:
        name = first
        while name in parents and name not in reached_from:
            reached_from[name] = first
            name = parents[name]
        if reached_from.get(name) == first:
            parents[name] = _NO_PARENT
    return parents


class ChatGPTImporter:
    name = "chatgpt"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        return Identity() if any(map(_is_conversation, head)) else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, None, None)


class _Reader(ResumableReader[None]):
    def read(self, record: Record) -> Iterator[Item]:
        try:
            conversation = decode(record.data)
        except ValueError as error:
            yield Fault(f"a conversation is {error}")
        else:
            yield from _conversation(as_dict(conversation), record.index)


def _is_conversation(value: object) -> bool:
    fields = as_dict(value)
    if "current_node" in fields and ("mapping" in fields or "conversation_id" in fields):
        return True
    nodes = map(as_dict, as_dict(fields.get("mapping")).values())
    return any("author" in as_dict(node.get("message")) for node in nodes)


def _conversation(fields: dict[str, Any], record: int) -> Iterator[Item]:
    mapping = fields.get("mapping")
    session = as_id(fields.get("conversation_id")) or as_id(fields.get("id"))
    if not session and as_dict(mapping):
        session = digest(fields.get("create_time") or min(as_dict(mapping)), fields.get("title"))
    if not session or not isinstance(mapping, dict | None):
        yield Fault(f"conversation {session} has no readable mapping" if session else "not a ChatGPT conversation")
        return
    tree = MessageTree(mapping or {}, as_id(fields.get("current_node")))
    times = [fields.get("update_time"), *(message.get("create_time") for message in tree.messages.values())]
    revision = max(map(seconds, times))
    parent, copied = _branching(tree, session, seconds(fields.get("create_time")))
    gizmos = (as_str(fields.get("gizmo_id")), as_str(fields.get("conversation_template_id")))
    yield SessionDraft(
        id=session,
        producer="chatgpt",
        parent=parent,
        relation="fork" if parent else None,
        title=as_str(fields.get("title")) or None,
        started=as_time(fields.get("create_time")),
        project=next((gizmo for gizmo in gizmos if gizmo.startswith(_PROJECT_PREFIX)), None),
        model=_model(tree) or as_str(fields.get("default_model_slug")) or None,
        revision=revision,
    )
    for draft in _events(tree, session):
        draft.records, draft.revision, draft.inherited = [record], revision, draft.key in copied
        yield draft


def _metadata(message: dict[str, Any]) -> dict[str, Any]:
    return as_dict(message.get("metadata"))


def _author(message: dict[str, Any], field: str) -> str:
    return as_str(as_dict(message.get("author")).get(field))


def _content_type(message: dict[str, Any]) -> str:
    return as_str(as_dict(message.get("content")).get("content_type"))


def _model(tree: MessageTree) -> str | None:
    """The model that gave the last answer."""
    slugs = [as_str(_metadata(tree.messages[node]).get("model_slug")) for node in tree if node in tree.shown]
    return next(filter(None, reversed(slugs)), None)


def _branching(tree: MessageTree, session: str, started: float) -> tuple[str | None, set[str]]:
    """For a chat that was branched off another: that chat, and the nodes copied from it."""
    for node in reversed(list(tree)):
        message = tree.messages[node]
        parent = as_id(_metadata(message).get("branching_from_conversation_id"))
        if parent and parent != session:
            is_copy = _author(message, "role") != "user" and seconds(message.get("create_time")) <= started
            return parent, set(tree.lineage(node if is_copy else tree.parents[node]))
    return None, set()


def _events(tree: MessageTree, session: str) -> list[Draft]:
    """A draft for each message that says something. A tool's messages join the call above them."""
    drafts = []
    calls: dict[str, Draft] = {}  # by node: the call that a tool's message below that node answers
    for node in tree:
        message = tree.messages[node]
        undone = node not in tree.shown
        call = calls.get(tree.parents[node])
        draft = Draft(session=session, key=node, locator=node, kind="other", text="", undone=undone)
        draft.time = as_time(message.get("create_time"))
        if _is_result(message):
            tool = _author(message, "name") or "tool"
            if not (call and call.undone == undone and (call.pending or _same_tool(call.name, tool))):
                call = draft
                call.kind, call.name, call.text = "tool", tool, tool
                drafts.append(call)
            _add_result(call, message)
            calls[node] = call
        elif _describe(draft, message):
            drafts.append(draft)
            if draft.kind == "tool":
                calls[node] = draft
        elif call:
            calls[node] = call
    for draft in drafts:
        draft.pending = False  # an export is no live record: a missing result will not come
    return [draft for draft in drafts if draft.output or draft.kind != "tool" or draft.text != draft.name]


def _same_tool(called: str | None, answering: str) -> bool:
    return (called or "").partition(".")[0] == answering.partition(".")[0]


def _is_result(message: dict[str, Any]) -> bool:
    return _author(message, "role") == "tool" and not _is_thinking(message)


def _is_thinking(message: dict[str, Any]) -> bool:
    """The first reasoning models gave their summaries as the messages of a tool with an opaque name."""
    return _content_type(message) == "thoughts" or (
        _author(message, "role") == "tool"
        and "finished_text" in _metadata(message)
        and _content_type(message) == "text"
    )


def _add_result(call: Draft, message: dict[str, Any]) -> None:
    metadata = _metadata(message)
    output = text.without_citations(text.words(message) or text.search_results(metadata), keep_titles=True).strip()
    call.output = "\n".join(filter(None, (call.output, output)))
    call.ended, call.pending = as_time(message.get("create_time")), False
    if _content_type(message) == "system_error" or metadata.get("status") == "failed":
        call.ok = False
    elif call.ok is None:
        call.ok = _RUN_RESULTS.get(as_str(as_dict(metadata.get("aggregate_result")).get("status")))


def _describe(draft: Draft, message: dict[str, Any]) -> bool:
    """Fill in what a message that is no tool's result is and says. False if it says nothing."""
    role, metadata, words = _author(message, "role"), _metadata(message), text.words(message)
    recipient = as_str(message.get("recipient")) or "all"
    hidden = metadata.get("is_visually_hidden_from_conversation") is True
    if _content_type(message) == "reasoning_recap":  # only "Thought for 8 seconds"
        return False
    if _content_type(message) in _BY_CONTENT:
        draft.kind, draft.name = _BY_CONTENT[_content_type(message)]
    elif _is_thinking(message):
        draft.kind = "reasoning"
    elif not words.strip() and (instructions := text.custom_instructions(metadata)):
        draft.kind, draft.name, words = "context", "instructions", instructions
    elif role == "assistant" and recipient != "all":
        arguments = text.canvas(words) if recipient.startswith("canmore.") else words
        draft.kind, draft.name, draft.pending, words = "tool", recipient, True, f"{recipient} {arguments}".rstrip()
    elif role in ("system", "developer") or hidden or metadata.get("is_user_system_message") is True:
        draft.kind, draft.name = "context", "system"
    elif role == "user":
        draft.kind, words = "user", "\n".join(filter(None, (words, *text.attachments(metadata))))
    elif role == "assistant" and message.get("channel") == "analysis":
        draft.kind = "reasoning"
    elif role == "assistant":
        draft.kind, draft.name = "assistant", message["channel"] if message.get("channel") in _CHANNELS else None
    draft.text = words if draft.kind == "user" else text.without_citations(words)
    return bool(draft.text.strip())
