"""The public surface, as facts about subjects. `python -m tests.release.surface` freezes it for this release.

Everything is reached by its public path, so private modules are free to move. A later release may add facts and may
lose none. A fact that begins with `demands` is the other way round: it asks something of the caller, so a released
subject may lose one and may gain none.
"""

import asyncio
import hashlib
import inspect
import json
import os
import shlex
import sys
import tempfile
import typing
from importlib import import_module
from pathlib import Path
from unittest import mock

import mcp
import msgspec

import sessionmem
from sessionmem import Archive, Memory
from tests.release import commands, notes

FOLDER = Path(__file__).parent
SCHEMAS = Path(sessionmem.__file__).parents[1] / "schemas"
MODULES = (
    "sessionmem",
    "sessionmem.results",
    "sessionmem.memory",
    "sessionmem.importers",
    "sessionmem.importers.content",
    "sessionmem.importers.items",
    "sessionmem.integrations.agents",
)
OPEN_ENDED = ("rule",)
SETTINGS = {
    "embedding.model": "none",
    "embedding.reranker": "none",
    "embedding.device": "cpu",
    "exclude.paths": ["*.bak"],
    "exclude.projects": ["secret"],
}

_PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__", "__call__", "__str__", "__bool__"}
_ANY_TEXT = "is any text"


def broken(released, current):
    """What a program written against the release would miss."""
    found = []
    for subject, facts in released.items():
        if subject not in current:
            found.append(f"{subject} is gone")
            continue
        lost = [fact for fact in facts if fact not in current[subject] and not fact.startswith(("demands", _ANY_TEXT))]
        if _ANY_TEXT in current[subject]:
            lost = [fact for fact in lost if not fact.startswith("may be")]
        new = [fact for fact in current[subject] if fact not in facts and fact.startswith("demands")]
        found += [f"{subject}: lost '{fact}'" for fact in lost] + [f"{subject}: gained '{fact}'" for fact in new]
    return found


def exported():
    """Each public name's path and value."""
    for module in map(import_module, MODULES):
        own = (name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
        for name in getattr(module, "__all__", None) or (name for name in own if name[0] != "_"):
            yield f"{module.__name__}.{name}", getattr(module, name)


def members(cls):
    """A class's public attributes, without those that Python's or a library's base classes bring."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("sessionmem")]
    names = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if name[0] != "_" or name in _PROTOCOLS)


def names(place):
    for path, value in exported():
        if not inspect.isclass(value):
            yield path, _signature(value) if inspect.isfunction(value) else []
            continue
        bases = [base.__name__ for base in value.__mro__[1:] if issubclass(base, Exception)]
        facts = [f"is a {name}" for name in bases] + ([f"exit code {value.exit_code}"] if bases else [])
        if getattr(value, "_is_protocol", False):
            facts += [f"demands {name}" for name in members(value)]
        elif not bases:
            facts += _signature(value)
        yield path, facts + [f"has {name}" for name in members(value)]
        for name in members(value):
            if inspect.isroutine(method := getattr(value, name, None)):
                yield f"{path}.{name}", _signature(method)
    memory = Memory(place / "memory")
    session = import_module("sessionmem.integrations.agents").MemorySession(memory, user_id="u", session_id="s")
    for instance in (memory, sessionmem.AsyncMemory(memory.path), session):
        yield f"{type(instance).__name__}()", [f"has {name}" for name in vars(instance) if name[0] != "_"]


def _signature(function):
    facts = ["is async" if inspect.iscoroutinefunction(function) else "is not async"]
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for number, each in enumerate(parameters):
        facts += [f"takes {each.name}"] * (each.kind != each.POSITIONAL_ONLY)
        facts += [f"takes {each.name} at {number}"] * (each.kind <= each.POSITIONAL_OR_KEYWORD)
        if each.default is each.empty:
            facts.append(f"demands {each.name}")
        elif isinstance(each.default, str | int | float | tuple | None):
            facts.append(f"{each.name}={each.default!r}")
        else:
            facts.append(f"{each.name} has a default")
    return facts


def returned():
    """Each class that a method's result is or holds, with the way to it."""
    for cls in (Archive, Memory):
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if name[0] != "_":
                yield from _held(f"{cls.__name__}.{name}()", typing.get_type_hints(method)["return"])


def _held(path, hint):
    for argument in typing.get_args(hint):
        yield from _held(path, argument)
    if inspect.isclass(hint) and issubclass(hint, msgspec.Struct):
        yield path, hint
        for name, field in typing.get_type_hints(hint).items():
            yield from _held(f"{path}.{name}", field)


def results(place):
    for path, cls in returned():
        yield path, [f"has {name}" for name in members(cls)] + ["is an Event"] * issubclass(cls, sessionmem.Event)


def schemas(place):
    for file in sorted(SCHEMAS.glob("*.json")):
        schema = json.loads(file.read_text(encoding="utf-8"))
        yield from _shape(file.stem, schema, schema.get("$defs", {}), given=False)


def _shape(path, schema, definitions, *, given):
    """The facts of a JSON Schema. What a caller gives may only widen; what it gets may not become null or missing."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | {k: v for k, v in schema.items() if k != "$ref"}
    kind, facts = schema.get("type", "string" if "enum" in schema else None), []
    if kind == "null":
        facts.append("is null" if given else "demands a check for null")
    elif kind:
        facts.append(f"is {kind}")
    if "enum" in schema and path.rpartition(".")[2] not in OPEN_ENDED:
        facts += [f"may be {value}" for value in schema["enum"]]
    elif kind == "string" and "enum" not in schema and not given:
        facts.append(_ANY_TEXT)
    if given:
        facts += [f"demands {name}" for name in schema.get("required", ())]
        facts += [f"{key} {schema[key]!r}" for key in ("default",) if key in schema]
    yield path, facts
    inner = [(path, option) for option in schema.get("anyOf", ())]
    inner += [(f"{path}.{name}", field) for name, field in schema.get("properties", {}).items()]
    inner += [(f"{path}[]", item) for item in (schema.get("items"), schema.get("additionalProperties"))]
    inner += [(f"{path}[]", item) for item in schema.get("prefixItems", ())]
    for name, part in inner:
        if isinstance(part, dict):
            yield from _shape(name, part, definitions, given=given)


def flags(place):
    yield "sessionmem", commands.flags()
    for name in commands.names():
        yield name, commands.flags(name)


def command_lines(place):
    for words in commands.lines():
        yield shlex.join(words), commands.outcome(words)


def views(place):
    with Memory(place / "views") as memory, Archive(memory.path) as archive:
        memory.record("Make an archive.")
        listed = json.loads(commands.run("sql", "--json")[1])["rows"]
        for view in dict.fromkeys(row[0] for row in listed):
            columns = archive.sql(f"SELECT * FROM {view}").columns
            yield view, [f"has {name} at {number}" for number, name in enumerate(columns)]
        yield from ((view, [f"{name} is {kind}"]) for view, name, kind, _ in listed)


def tools(place):
    async def listed():
        command = mcp.StdioServerParameters(
            command=sys.executable,
            args=["-m", "sessionmem", "--archive", str(place / "tools"), "mcp"],
            env=dict(os.environ),
        )
        async with mcp.Client(command) as client:
            return (await client.list_tools()).tools

    for tool in asyncio.run(listed()):
        yield from _shape(tool.name, tool.input_schema, tool.input_schema.get("$defs", {}), given=True)


def note_fields(place):
    def paths(value, path):
        for name, inner in value.items() if isinstance(value, dict) else ():
            yield f"has {path}{name}"
            for item in inner if isinstance(inner, list) else [inner]:
                yield from paths(item, f"{path}{name}.")

    for note in notes.read(notes.write(place / "notes")):
        yield note["kind"], sorted(paths(note, ""))


def settings(place):
    for key, value in (SETTINGS | {"embedding.unheard_of": "x"}).items():
        (place / key).mkdir()
        (place / key / "config.toml").write_text(f"{key} = {json.dumps(value)}\n")
        if commands.run("--archive", place / key, "ingest", Path(sessionmem.__file__).with_name("demo"))[0] == 0:
            yield key, []


def variables(place):
    read, get = set(), type(os.environ).__getitem__
    with mock.patch.object(type(os.environ), "__getitem__", lambda self, name: read.add(name) or get(self, name)):
        commands.run("ingest", Path(sessionmem.__file__).with_name("demo"))
        commands.run("ingest")
    yield from ((name, []) for name in sorted(read) if name.startswith(("SESSIONMEM_", "CODEX_", "CLAUDE_")))


def installed(place):
    """An agent trusts a hook by its command line, so a changed line would switch the hook off."""
    home, archive = Path.home(), place / "hooked"

    def neutral(words):
        line = " ".join(words).replace(Path(sys.executable).as_posix(), "PYTHON")
        return line.replace(archive.as_posix(), "ARCHIVE")

    for agent, hooks, servers in (("codex", "hooks.json", "config.toml"), ("claude", "settings.json", ".claude.json")):
        commands.run("install", agent, "--archive", archive)
        for event, (group,) in json.loads((home / f".{agent}" / hooks).read_bytes())["hooks"].items():
            yield f"{agent} {event}", [f"runs {neutral(shlex.split(group['hooks'][0]['command']))}"]
        decode = msgspec.toml.decode if agent == "codex" else json.loads
        (server,) = (table["sessionmem"] for table in decode((home / f".{agent}" / servers).read_bytes()).values())
        yield f"{agent} server", [f"runs {neutral([server['command'], *server['args']])}"]


PARTS = {
    part.__name__: part
    for part in (
        *(names, results, schemas, flags, command_lines, views),
        *(tools, note_fields, settings, variables, installed),
    )
}


def describe(part):
    """One part of today's surface, found in a scratch home."""
    described = {}
    with tempfile.TemporaryDirectory() as folder:
        home = {"HOME": folder, "USERPROFILE": folder, "SESSIONMEM_ARCHIVE": f"{folder}/archive"}
        agents = {"CODEX_HOME": f"{folder}/.codex", "CLAUDE_CONFIG_DIR": f"{folder}/.claude"}
        with mock.patch.dict(os.environ, home | agents, SESSIONMEM_MODEL="none", COLUMNS="120"):
            for subject, facts in PARTS[part](Path(folder)):
                described[subject] = list(dict.fromkeys([*described.get(subject, ()), *facts]))
    return described


def freeze(path):
    """Write today's surface, a subject on each line. Raises `FileExistsError` for a release that has its file."""
    if path.exists():
        raise FileExistsError(f"{path} exists. A release's surface is never written again.")
    parts = []
    for part in PARTS:
        lines = (f"  {json.dumps(subject)}: {json.dumps(facts)}" for subject, facts in describe(part).items())
        parts.append(f' "{part}": {{\n' + ",\n".join(lines) + "\n }")
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8", newline="\n")


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


if __name__ == "__main__":
    freeze(frozen := FOLDER / f"{sessionmem.__version__}.json")
    print(f"Add {frozen.name} to FROZEN in test_surface.py, with the checksum {checksum(frozen)}.")
