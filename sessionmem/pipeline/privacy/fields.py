"""Which parts of a JSON record are what someone said, and which hold the record together: its times, ids and roles.

Producers agree on most names, so this goes by names and knows no format. In a tool's arguments and results, all is
content, whatever it is called.
"""

import json
import re
from collections.abc import Callable, Collection
from enum import Enum
from typing import Any, NamedTuple


class Role(Enum):
    STRUCTURE = 0  # an importer goes by it
    MADE_UP = 1  # by a machine, as it seems: a short text is in it by chance
    CONTENT = 2


class Field(NamedTuple):
    """A string, a number or a member's name."""

    text: str
    role: Role
    name: str  # of the member that it is the value of
    node: str  # of the ChatGPT conversation's `mapping` that it is in

    @property
    def is_said(self) -> bool:
        """Whether it holds the words of a node."""
        return bool(self.node) and self.name in ("parts", "text", "content", "summary", "result")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDS = _names("""id uuid parentUuid leafUuid sessionId agentId session session_id thread_id turn_id call_id callId
    tool_use_id tool_call_id forked_from_id parent_thread_id conversation_id branching_from_conversation_id parent
    children current_node sessionID messageID parentID callID trace_id parent_id group_id subject refs episode""")
_OWN_IDS = _names(
    "tenant user agent project target table branch parent_branch digest repeats importer"
)  # in our own formats
_SORTS = _names("""type subtype role kind status phase change object content_type stop_reason recipient channel model
    tool finish model_slug version cli_version commandMode visibility audience verdict judgement
    state standing outcome basis""")
_TIME = re.compile(r"(?:.*_)?(?:time|timestamp|ts|at|at_ms|created|started|ended)|.*[a-z](?:At|Time|Timestamp)")
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.+Z-]+|[\d.]+")
_MEASURE = re.compile(
    r"(?i).*(?:tokens|ordinal\w{,40}|offset|exit_code|duration\w{,40}|secs|nanos|window|turns|steps|confidence)"
)
_ID = re.compile(r".*(?:_id|_ids|Id|ID|Uuid|_hash|signature|encrypted_content)")
_BLOB = re.compile(r"(?:data:[\w/+.-]+;base64,)?[\w+/=-]{1000}")
_FIELD_NAME = re.compile(r"[A-Za-z_$](?:[A-Za-z_-]|\d{1,2}+(?!\d)){0,63}")

_OF_TOOLS = _names("""input arguments args output result toolUseResult structuredContent structured_content environment
    params rawArgs""")
# What importers read in there.
_NAMES_OF_TOOLS = _names("""type text content cmd command workdir chars file_path path old_string new_string replace_all
    edits pattern plan step status todos prompt description output stdout stderr metadata exit_code originalFile
    filePath oldString newString patchText contents exitCode""")

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*', re.DOTALL)
_BEFORE_A_VALUE = re.compile(r"[\s,\0\ufeff]*+(?=[{\[])")


class _Object(list[tuple[str, Any]]):
    """Its members in order, also those of one name."""


class _Number(str):
    """As it is written."""


_decode = json.JSONDecoder(object_pairs_hook=_Object, parse_int=_Number, parse_float=_Number, strict=False).raw_decode


def rewritten(
    text: str, change: Callable[[Field], str], *, of_a_tool: bool = False, spared: Collection[tuple[int, int]] = ()
) -> tuple[str, str]:
    """The JSON values that the text begins with, with `change` applied to each field; and what follows them.

    All that is not changed keeps its spelling, as do the `spared` spans. A number that is changed becomes a string.
    """
    fields: list[Field] = []
    end = 0
    while before := _BEFORE_A_VALUE.match(text, end):
        found: list[Field] = []
        try:
            value, stop = _decode(text, before.end())
            _collect(found, value, "", "", None if of_a_tool else {})
        except (ValueError, RecursionError):
            break
        fields += found
        end = stop
    waiting, is_spared = iter(fields), bytearray(end if spared else 0)
    for start, stop in spared:
        is_spared[start:stop] = b"\1" * (stop - start)

    def one(token: re.Match[str]) -> str:
        field = next(waiting)
        changed = field.text if is_spared and is_spared[token.start()] else change(field)
        return token[0] if changed == field.text else json.dumps(changed)

    return _TOKEN.sub(one, text[:end]), text[end:]


def _collect(fields: list[Field], value: Any, name: str, node: str, siblings: dict[str, Any] | None) -> None:
    """Add the value's fields in the order in which they are written. What is a tool's has no `siblings`."""
    if isinstance(value, str):
        fields.append(Field(value, Role.CONTENT if siblings is None else _role(value, name, siblings), name, node))
    elif isinstance(value, _Object):
        members = None if siblings is None else dict(value)
        for key, member in value:
            is_node = name == "mapping" and siblings is not None
            is_name = key in _NAMES_OF_TOOLS if siblings is None else is_node or _FIELD_NAME.fullmatch(key)
            fields.append(Field(key, Role.STRUCTURE if is_name else Role.CONTENT, "", node))
            is_a_tools = (key in _OF_TOOLS or (key == "content" and _is_result(members))) and not _is_items(member)
            _collect(fields, member, key, key if is_node else node, None if is_a_tools else members)
    elif isinstance(value, list):
        for item in value:
            _collect(fields, item, name, node, siblings)


def _is_result(members: dict[str, Any] | None) -> bool:
    return members is not None and (members.get("role") == "tool" or members.get("type") == "tool_result")


def _is_items(value: Any) -> bool:
    """Whether it is a list of messages or of their parts, as a request's `input` is."""
    first = value[0] if type(value) is list and value else None
    return isinstance(first, _Object) and any(key in ("role", "type", "raw_item") for key, _ in first)


def _role(value: str, name: str, siblings: dict[str, Any]) -> Role:
    kind = siblings.get("type")
    kind = kind if isinstance(kind, str) else ""
    is_own = kind.startswith("sessionmem.") or "tenant" in siblings or "change" in siblings
    is_a_tool = "call" in kind or kind.endswith("tool_use") or siblings.get("role") == "tool" or "arguments" in siblings
    if (
        name in _IDS
        or (is_own and name in _OWN_IDS)
        or ((name in _SORTS or (name == "name" and is_a_tool)) and " " not in value)
        or (_TIME.fullmatch(name) and _A_TIME.fullmatch(value))
        or (isinstance(value, _Number) and _MEASURE.fullmatch(name))
    ):
        return Role.STRUCTURE
    return Role.MADE_UP if isinstance(value, _Number) or _ID.fullmatch(name) or _BLOB.match(value) else Role.CONTENT
