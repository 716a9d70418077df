"""The JSON Schemas in schemas/, generated from the result types: `python -m tests.support.schemas`."""

import inspect
import json
import typing
from importlib import import_module
from pathlib import Path

import msgspec

from sessionmem import Archive

FOLDER = Path(__file__).parents[2] / "schemas"

# What is written or printed, but is not the result of an `Archive` method of the same name.
FURTHER = {
    "experience-file": "sessionmem.answers.experience.recording.ExperienceFile",
    "dataset-sft": "sessionmem.answers.export.chat_types.SftExample",
    "dataset-preference": "sessionmem.answers.export.chat_types.PreferenceExample",
    "dataset-evals": "sessionmem.answers.export.types.EvalCase",
    "dataset-swebench": "sessionmem.answers.export.types.SweBenchInstance",
    "dataset-refs": "sessionmem.answers.export.types.ExampleRefs",
    "dataset-manifest": "sessionmem.answers.export.types.Manifest",
    "parquet-sessions": "sessionmem.answers.tables.rows.SessionRow",
    "parquet-events": "sessionmem.answers.tables.rows.EventRow",
    "parquet-episodes": "sessionmem.answers.tables.rows.EpisodeRow",
    "parquet-entities": "sessionmem.answers.tables.rows.EntityRow",
    "parquet-edges": "sessionmem.answers.tables.rows.EdgeRow",
    "parquet-usage": "sessionmem.answers.tables.rows.UsageRow",
    "install": "sessionmem.install.Installation",
    "uninstall": "sessionmem.install.Installation",
}

OPEN_ENDED = {
    "rule": "Why it was concluded, for people to read. Open-ended: any release may add, reword or drop values.",
    "parts": "What the score is the sum of. Open-ended: any release may add, rename or drop parts.",
}


def types():
    methods = {name: method for name, method in inspect.getmembers(Archive, inspect.isfunction) if name[0] != "_"}
    del methods["close"]
    found = {name.replace("_", "-"): typing.get_type_hints(method)["return"] for name, method in methods.items()}
    for name, path in FURTHER.items():
        module, _, attribute = path.rpartition(".")
        found[name] = getattr(import_module(module), attribute)
    return found


def _schema(kind):
    schema = msgspec.json.schema(kind)
    for definition in schema["$defs"].values():
        for name in OPEN_ENDED.keys() & definition.get("properties", {}).keys():
            definition["properties"][name]["description"] = OPEN_ENDED[name]
    return schema


def generate():
    """Each schema's file name and text."""
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.json": json.dumps(draft | _schema(kind), indent=1, ensure_ascii=False) + "\n"
        for name, kind in types().items()
    }


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    for name, text in generate().items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
