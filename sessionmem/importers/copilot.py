"""GitHub Copilot CLI: a session's events, with its subagents' among them. docs/copilot-cli.md says what is kept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from sessionmem.importers import calls
from sessionmem.importers.calls import Place, first, total
from sessionmem.importers.content import as_dict, as_id, as_list, as_str, as_time, digest, try_decode
from sessionmem.importers.lines import UUID, Json, ObjectReader, ResumableReader, integer, trim
from sessionmem.importers.protocol import Draft, Identity, Item, Reader, Record, SessionDraft, Undo, Usage
from sessionmem.model import Origin

PRODUCER = "copilot-cli"
TOOLS: calls.Tools = {
    **dict.fromkeys(("bash", "powershell", "local_shell"), "shell"),
    "edit": "replace",
    "create": "write",
    "apply_patch": "patch",
    "view": "read",
    "skill": "skill",
    "task": "task",
    "ask_user": "form",
    "exit_plan_mode": "proposal",
}
POLLS = frozenset({"read_bash", "read_powershell"})
MAX_OUTPUT = 256 * 1024

_EDITOR = {"view": "view", "create": "create", "str_replace": "edit"}  # the commands of `str_replace_editor`
_FILE = re.compile(r"/session-state/([^/]+)/events\.jsonl$")
_WORKSPACE = re.compile(r"/session-state/([^/]+)/workspace\.yaml$")
_TITLE = re.compile(r"^(name|summary): (?:[|>]\S*\r?\n\s*)?(.+)", re.MULTILINE)
_EXITED = re.compile(r"<[^<>]* with exit code (-?\d{1,10})>")
_RUNNING = re.compile(r"<command (?:started in [^<>]{0,40})?with shellId: ([^\s>]+)")
_INSTRUCTIONS = re.compile(r"<custom_instruction>(.*?)(?:</custom_instruction>|\Z)", re.DOTALL)


class CopilotImporter:
    name = PRODUCER
    version = 1
    renamed_tools = frozenset({*TOOLS, *POLLS, "str_replace_editor"})

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        for event in map(as_dict, head):
            data = as_dict(event.get("data"))
            if event.get("type") == "session.start" and (session := first(data, "sessionId")):
                cwd = first(as_dict(data.get("context")), "cwd")
                return Identity(key=f"{PRODUCER}:{session}", attrs={"session": session} | ({"cwd": cwd} if cwd else {}))
        found = _FILE.search(path.replace("\\", "/"))  # Its first line is damaged.
        if found and any("parentId" in as_dict(event) for event in head):
            return Identity(key=f"{PRODUCER}:{found[1]}", attrs={"session": found[1]})
        return None

    def side_file(self, path: str) -> Identity | None:
        found = _WORKSPACE.search(path)
        return Identity(key=f"{PRODUCER}:{found[1]}/workspace.yaml", attrs={"session": found[1]}) if found else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _TitleReader(origin, None, None) if origin.framing == "text" else _Reader(origin, state, _State())


class _TitleReader(ResumableReader[None]):
    """workspace.yaml is a flat mapping. Of a title that has several lines, the first is taken."""

    def read(self, record: Record) -> Iterable[Item]:
        title = first(dict(_TITLE.findall(record.data.decode(errors="replace"))), "name", "summary").strip()
        if title.startswith("'"):
            title = title[1:].removesuffix("'").replace("''", "'")
        elif title.startswith('"'):
            title = as_str(try_decode(title)) or title.strip('"')
        return [SessionDraft(id=self._origin.attrs["session"], title=title or None)]


class _Tokens(Struct):
    """Newer versions record each request. Older ones only give a reply's output, and the totals when they shut down."""

    counted: dict[str, list[int]] = {}  # input, cached and output, by model
    shutdowns: int = 0
    output: int = 0  # of the replies since the last shutdown
    is_itemised: bool = False

    def request(self, at: Place, key: str, usage: Json) -> Usage:
        self.is_itemised, model, amounts = True, first(usage, "model"), _amounts(usage)
        self.counted[model] = [a + b for a, b in zip(amounts, self.counted.get(model, [0, 0, 0]), strict=True)]
        return _usage(at, key, model, amounts, shared=True)

    def reply(self, at: Place, model: str, output: int) -> Iterator[Usage]:
        if output and not self.is_itemised:
            self.output += output
            yield _usage(at, f"{self.shutdowns}", model, [0, 0, self.output])

    def shutdown(self, at: Place, metrics: Json) -> Iterator[Usage]:
        """What the totals add to all that was counted. They go on across a resume, unless they have fallen."""
        if self.output and metrics:
            yield _usage(at, f"{self.shutdowns}", "", [0, 0, 0])
        for model, metric in metrics.items():
            totals, counted = _amounts(as_dict(as_dict(metric).get("usage"))), self.counted.get(model, [0, 0, 0])
            counted = [0, 0, 0] if totals[0] < counted[0] and not self.is_itemised else counted
            self.counted[model] = list(map(max, totals, counted))
            if any(more := [max(a - b, 0) for a, b in zip(totals, counted, strict=True)]):
                yield _usage(at, f"{self.shutdowns}:{model}", model, more)
        self.shutdowns, self.output = self.shutdowns + 1, 0


def _amounts(usage: Json) -> list[int]:
    return [total(usage, name) for name in ("inputTokens", "cacheReadTokens", "outputTokens")]


def _usage(at: Place, key: str, model: str, amounts: list[int], *, shared: bool = False) -> Usage:
    usage = Usage(session=at.session, key=key, time=at.time, model=model or None, shared=shared)
    usage.input, usage.cached, usage.output = amounts
    return usage


class _State(Struct):
    started: str = ""
    cwd: str | None = None
    model: str = ""  # the one that was chosen, for replies that name none
    replied: str = ""  # the one that gave the last reply
    is_listed: bool = False
    calls: dict[str, Draft] = {}
    shells: dict[str, Draft] = {}  # commands that went on in the background, by their shell's id
    polls: dict[str, str] = {}  # the shell that each call reads
    agents: dict[str, str] = {}  # subagents' names, by their ids
    offered: dict[str, str] = {}  # the key of each text that a system prompt gave, by its hash
    tokens: _Tokens = field(default_factory=_Tokens)


class _Reader(ObjectReader[_State]):
    opening = re.compile(r'\{"type":"[a-z_]+\.[a-z_.]+","(?:data|id)"')

    def _read(self, record: Record, value: Json) -> Iterator[Item]:
        state, data, kind = self._state, as_dict(value.get("data")), as_str(value.get("type"))
        at = Place(record=record, session=self._origin.attrs["session"], cwd=state.cwd)
        at.time = as_time(value.get("timestamp"))
        if agent := as_id(value.get("agentId")) or as_id(data.get("parentToolCallId")):
            at.speaker = state.agents.setdefault(agent, first(data, "agentDisplayName", "agentName") or "subagent")
            trim(state.agents, calls.MAX_OPEN)
        if not state.is_listed:
            state.is_listed = True
            yield SessionDraft(id=at.session, producer=PRODUCER)
        key = as_id(value.get("id")) or digest(kind, at.time)
        is_copy = bool(at.time and at.time < state.started)  # A fork begins with its parent's events, ids and all.
        for item in (self._session if kind.startswith("session.") else self._event)(at, key, kind, data):
            if isinstance(item, Draft):
                item.shared_id = item.key.replace(":", "-")
            if not (is_copy and isinstance(item, Usage) and not item.shared):
                yield item
        if kind in ("user.message", "session.resume", "session.shutdown") and at.time:
            yield Undo(session=at.session, before=at.time)  # A rewind takes events out of the file.

    def _session(self, at: Place, key: str, kind: str, data: Json) -> Iterator[Item]:
        state, context = self._state, as_dict(data.get("context")) or data
        if kind in ("session.start", "session.resume", "session.context_changed"):
            state.cwd = first(context, "cwd") or state.cwd
        if not at.speaker:
            state.model = first(data, "selectedModel", "newModel", "chosenModel") or state.model
        if kind == "session.start":
            state.started = as_time(data.get("startTime")) or at.time or ""
            yield self._start(at, context)
        elif kind == "session.title_changed":
            yield SessionDraft(id=at.session, title=first(data, "title") or None)
        elif kind == "session.info" and (said := first(data, "message")).startswith("Forked from"):
            others = [name for name in re.findall(UUID, said) if name != at.session]
            yield from (SessionDraft(id=at.session, parent=parent, relation="fork") for parent in others[-1:])
        elif kind == "session.error":
            yield at.draft(key, "other", first(data, "message"), None if at.speaker else "error")
        elif kind == "session.compaction_complete":
            if data.get("success") is not False and not at.speaker:
                yield at.draft(key, "compaction", first(data, "summaryContent"))
            if used := as_dict(data.get("compactionTokensUsed")):  # The totals leave it out.
                yield _usage(at, key, first(used, "model") or state.model, _amounts(used), shared=True)
        elif kind == "session.usage_record":
            yield state.tokens.request(at, key, as_dict(data.get("usage")))
        elif kind == "session.shutdown":
            yield from state.tokens.shutdown(at, as_dict(data.get("modelMetrics")))

    def _start(self, at: Place, context: Json) -> SessionDraft:
        host, name = first(context, "repositoryHost") or "github.com", first(context, "repository")
        return SessionDraft(
            id=at.session,
            started=self._state.started or None,
            cwd=self._state.cwd,
            repository=self._origin.attrs.get("repository") or (f"https://{host}/{name}" if name else None),
            branch=first(context, "branch") or None,
            commit=first(context, "headCommit") or None,
        )

    def _event(self, at: Place, key: str, kind: str, data: Json) -> Iterator[Item]:
        text = first(data, "content").strip()
        if kind == "assistant.message":
            yield from self._reply(at, key, data)
        elif kind in ("tool.execution_start", "tool.user_requested"):
            known = self._state.calls.get(as_id(data.get("toolCallId")))
            for call in [at.attach(known)] if known else self._call(at, key, data):
                is_typed = kind == "tool.user_requested" and call.kind == "command"
                call.name = "user_shell" if is_typed else call.name
                yield call
        elif kind == "tool.execution_complete":
            yield self._result(at, key, data)
        elif kind == "user.message":
            yield from _prompt(at, key, data)
        elif kind == "system.message" and not at.speaker:
            yield from self._system(at, key, text)
        elif kind == "system.notification":
            yield from self._notice(at, key, as_dict(data.get("kind")), text)
        elif kind == "skill.invoked" and text:
            yield at.draft(key, "context", calls.skill_text(first(data, "name"), first(data, "path"), text), "skill")
        elif kind == "assistant.reasoning" and text:
            yield at.draft(key, "reasoning", text)
        elif kind == "abort" and not at.speaker:
            yield at.draft(key, "context", first(data, "reason") or kind, "interrupt")

    def _system(self, at: Place, key: str, prompt: str) -> Iterator[Draft]:
        """Only what differs between projects. A repeat does not replace its first, but is forgotten with it."""
        instructions, offered = "\n\n".join(map(str.strip, _INSTRUCTIONS.findall(prompt))), self._state.offered
        for name, text in (("instructions", instructions), ("skills", calls.offered_skills(prompt))):
            if text:
                at.pointer, at.revision = "/data/content", -(digest(text) in offered)
                yield at.draft(offered.setdefault(digest(text), f"{key}:{name}"), "context", text, name)
        trim(offered, calls.MAX_OPEN)

    def _reply(self, at: Place, key: str, data: Json) -> Iterator[Item]:
        state, requests = self._state, as_list(data.get("toolRequests"))
        model = first(data, "model") or state.model
        if thinking := first(data, "reasoningText").strip():
            at.pointer = "/data/reasoningText"
            yield at.draft(f"{key}:reasoning", "reasoning", thinking)
        if text := first(data, "content").strip():
            at.pointer = "/data/content"
            goes_on = requests or at.speaker or data.get("phase") == "commentary"
            yield at.draft(key, "assistant", text, "commentary" if goes_on else "final")
        for number, request in enumerate(map(as_dict, requests)):
            at.pointer = f"/data/toolRequests/{number}"
            yield from self._call(at, f"{key}:{number}", request)
        if model and model != state.replied and not at.speaker:
            state.replied = model
            yield SessionDraft(id=at.session, model=model)
        yield from state.tokens.reply(at, model, total(data, "outputTokens"))

    def _call(self, at: Place, key: str, data: Json) -> Iterator[Draft]:
        """A call that reads the output of a command in the background is part of that command."""
        state, call_id = self._state, as_id(data.get("toolCallId"))
        tool, arguments = first(data, "toolName", "name"), data.get("arguments")
        if tool in POLLS and (shell := as_id(as_dict(arguments).get("shellId"))) in state.shells:
            state.polls[call_id] = shell
            trim(state.polls, calls.MAX_OPEN)
            yield at.attach(state.shells[shell])
        elif tool:
            if tool == "str_replace_editor":
                tool = _EDITOR.get(first(as_dict(arguments), "command"), tool)
            elif (server := first(data, "mcpServerName")) and (own := first(data, "mcpToolName")):
                tool = f"mcp__{server}__{own}"
            yield calls.wait(state.calls, call_id, at.call(key, tool, arguments, TOOLS))

    def _result(self, at: Place, key: str, data: Json) -> Draft:
        """A command that failed is a success too. Its exit code is in the last line of its text."""
        state, call_id, result = self._state, as_id(data.get("toolCallId")), as_dict(data.get("result"))
        shell = state.polls.pop(call_id, None)
        polled = state.shells.get(shell) if shell is not None else None
        call = polled or state.calls.pop(call_id, None) or at.call(key, "", None, {})
        text = first(result, "content") or first(as_dict(data.get("error")), "message")
        ok = data["success"] if isinstance(data.get("success"), bool) else None
        if call.kind != "command":
            calls.with_diff(call, first(result, "detailedContent") if ok and call.name == "edit" else "")
            return at.finish(call, text, ok)
        printed, _, last = text.rstrip().rpartition("\n")
        exited, running = _EXITED.fullmatch(last), _RUNNING.match(last)
        told = map(as_dict, [data.get("shellExecution"), *as_list(result.get("contents"))])
        codes = [exited and exited[1], *(one.get("exitCode") for one in told)]
        code = next((code for code in map(integer, codes) if code is not None), None)
        text = printed if exited or running else text
        if polled:
            text = call.output if text in call.output else f"{call.output}\n{text}".strip()[-MAX_OUTPUT:]
            if code is None:
                call.output = text
                return at.attach(call)
        elif running:
            call.output = text
            return calls.wait(state.shells, running[1], at.attach(call))
        return at.finish(call, text, ok if not ok or call.name == "user_shell" else None, code)

    def _notice(self, at: Place, key: str, about: Json, text: str) -> Iterator[Draft]:
        if call := self._state.shells.get(as_id(about.get("shellId"))):
            yield at.finish(call, call.output, call.ok, integer(about.get("exitCode")))
        elif text:
            yield at.draft(key, "context", text, "notification")


def _prompt(at: Place, key: str, data: Json) -> Iterator[Draft]:
    """A subagent's prompt is no `task`, which would open a turn of the session. A skill's body has its own event."""
    source, text = first(data, "source"), first(data, "content").strip()
    if at.speaker or data.get("isAutopilotContinuation") or (source and not source.startswith(("user", "command-"))):
        if text and not source.startswith("skill-"):
            yield at.draft(key, "context", text, "notification")
    else:
        yield from at.prompt(key, text)
