"""Turning the invented dialogues into transcripts and labels. dialogues/README.md gives their format."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.support.chats import Chat, export
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript
from training.labels import Decided, Labels

FOLDER = Path(__file__).with_name("dialogues")
_TAG = re.compile(r"<((?:(?:[cpraynw]\d+|[ki]) ?)+)>(.+?)</>")
_FIELDS = dict(zip("cpraynw", ("choice", "problem", "reason", "alternatives", "yes", "no", "undo"), strict=True))
_REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def write(source: Path, folder: Path) -> Iterator[Labels]:
    """Write each dialogue of a file into the folder, and give its labels."""
    for text in re.split(r"(?m)^=== ", source.read_text(encoding="utf-8"))[1:]:
        head, _, body = text.partition("\n")
        name, producer, language = head.split()
        plain = _TAG.sub(r"\2", body).strip()
        steps = [re.sub(r"\n  ?", "\n", step).strip().partition(" ")[::2] for step in re.split(r"\n(?=\S)", plain)]
        acts = [(kind.partition("\n")[0], kind.partition("\n")[2] + f" {rest}") for kind, rest in steps]
        acts = [(kind, rest.strip()) for kind, rest in acts]
        writer = {"codex": _codex, "claude": _claude, "chatgpt": _chatgpt}[producer]
        path = writer(name, [act for act in acts if act[0] not in "=?!"], folder)
        labels = Labels(file=str(path), decisions=[], project=name, invented=True)
        sort = language if language != "en" else "openings" if source.stem.startswith("openings") else producer
        labels.group = f"invented {sort}"
        yield _labelled(labels, acts, body)


def _labelled(labels: Labels, acts: list[tuple[str, str]], body: str) -> Labels:
    decisions = {}
    asks = {rest.split()[0]: _split(rest.partition(" ")[2]) for kind, rest in acts if kind == "?"}
    for rest in (rest for kind, rest in acts if kind == "="):
        facts, _, files = rest.partition(";")
        number, state, standing, by = facts.split()
        ask, *more = asks[number]
        decisions[number] = Decided(
            ask=ask, more_asks=more, state=state, standing=standing, by=by, choice=[], files=_split(files)
        )
    for tags, quote in _TAG.findall(body):
        for tag in tags.split():
            own = {"k": labels.constraints, "i": labels.loose_ends}.get(tag)
            (getattr(decisions[tag[1:]], _FIELDS[tag[0]]) if own is None else own).append((0, quote))
    labels.decisions = list(decisions.values())
    labels.unanswerable = [rest for kind, rest in acts if kind == "!"]
    return labels


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split("|") if part.strip()]


def _command(text: str) -> tuple[str, str, int]:
    command, code, output = re.split(r" => (-?\d+)\s?", text, maxsplit=1)
    return command, output.replace("\\n", "\n"), int(code)


def _patch(text: str) -> tuple[str, str, str]:
    path, *lines = text.splitlines()
    added, removed = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "+-")
    return path, added, removed


def _codex(name: str, acts: list[tuple[str, str]], folder: Path) -> Path:
    rollout: Any = Rollout(cwd=f"/home/dev/{name}", remote=f"https://example.com/dev/{name}.git")
    for kind, text in acts:
        if kind == "$":
            rollout.command(*_command(text))
        elif kind == "patch":
            path, added, removed = _patch(text)
            rollout.patch(path, added, removed or None)
        else:
            {"U:": rollout.user, "C:": rollout.commentary, "A:": rollout.assistant}[kind](text)
    return Path(rollout.write(folder))


def _claude(name: str, acts: list[tuple[str, str]], folder: Path) -> Path:
    transcript: Any = Transcript(cwd=f"/home/dev/{name}")
    for kind, text in acts:
        if kind == "$":
            command, output, code = _command(text)
            transcript.bash(command, f"Exit code {code}\n{output}" if code else output, error=bool(code))
        elif kind == "patch":
            path, added, removed = _patch(text)
            transcript.use("Edit", {"file_path": path, "old_string": removed, "new_string": added}).result("Updated.")
        elif kind == "PLAN:":
            transcript.use("ExitPlanMode", {"plan": text}).result("User has approved your plan.")
        elif kind == "DENY:":
            command, _, words = text.partition(" => ")
            transcript.use("Bash", {"command": command}).result(_REFUSED + words, error=True)
        elif kind == "ASK:":
            _form(transcript, text)
        else:
            (transcript.user if kind == "U:" else transcript.assistant)(text)
    return Path(transcript.write(folder))


def _form(transcript: Any, text: str) -> None:
    asked, _, answer = (part.strip() for part in text.rpartition("=>"))
    question, *lines = asked.splitlines()
    options = [line.lstrip(" -").partition(": ") for line in lines]
    form = {"question": question, "options": [{"label": label, "description": about} for label, _, about in options]}
    transcript.use("AskUserQuestion", {"questions": [form]})
    transcript.result(f'User has answered: "{question}"="{answer}".', details={"answers": {question: answer}})


def _chatgpt(name: str, acts: list[tuple[str, str]], folder: Path) -> Path:
    chat: Any = Chat(name)
    for kind, text in acts:
        (chat.user if kind == "U:" else chat.assistant)(text)
    path = folder / name / "conversations.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(export(chat))
    return path
