"""The lines of `sft` and `preference`. Their files in schemas/ are generated from these types."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

ToolName = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]


class Function(Struct, frozen=True, forbid_unknown_fields=True):
    name: ToolName
    arguments: str  # a JSON object


class ToolCall(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    type: Literal["function"]
    function: Function


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A Chat Completions message. An assistant's message of `weight` 0 is context, and is not trained on."""

    role: Literal["user", "assistant", "tool"]
    content: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    tool_call_id: str | None = None
    weight: Literal[0, 1] | None = None


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    type: Literal["object"]
    properties: dict[str, dict[str, Any]]


class Signature(Struct, frozen=True, forbid_unknown_fields=True):
    name: ToolName
    description: str
    parameters: Parameters


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    type: Literal["function"]
    function: Signature


class SftExample(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One conversation, in the form that OpenAI's supervised fine-tuning takes."""

    messages: Annotated[tuple[Message, ...], Meta(min_length=2)]
    tools: tuple[Tool, ...] = ()


class Prompt(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    messages: Annotated[tuple[Message, ...], Meta(min_length=1)]
    tools: tuple[Tool, ...] = ()


class PreferenceExample(Struct, frozen=True, forbid_unknown_fields=True):
    """Two answers from one starting point, in the form that OpenAI's preference fine-tuning takes."""

    input: Prompt
    preferred_output: tuple[Message]
    non_preferred_output: tuple[Message]
