"""The archive as flat tables, read on demand for one tenant and user."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from sessionmem.answers.filters import Filters
from sessionmem.answers.tables import readers, rows
from sessionmem.pipeline.workspace import Workspace

ColumnType = Literal["text", "integer", "boolean", "time", "list"]


class Column(Struct, frozen=True):
    name: str
    type: ColumnType
    description: str


class Table(NamedTuple):
    name: str
    row: type[Struct]
    read: Callable[[Workspace, Filters], Iterator[Struct]]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.row) or ""

    @property
    def columns(self) -> list[Column]:
        properties = msgspec.json.schema(self.row)["$defs"][self.row.__name__]["properties"]
        return [Column(name, _type(schema), schema["description"]) for name, schema in properties.items()]


def _type(schema: dict[str, Any]) -> ColumnType:
    kinds: dict[str, ColumnType] = {"string": "text", "integer": "integer", "boolean": "boolean", "array": "list"}
    named = next(option["type"] for option in schema.get("anyOf", [schema]) if option["type"] != "null")
    return "time" if "format" in schema else kinds[named]


TABLES = {
    table.name: table
    for table in (
        Table("sessions", rows.SessionRow, readers.sessions),
        Table("events", rows.EventRow, readers.events),
        Table("episodes", rows.EpisodeRow, readers.episodes),
        Table("entities", rows.EntityRow, readers.entities),
        Table("transitions", rows.TransitionRow, readers.transitions),
        Table("edges", rows.EdgeRow, readers.edges),
        Table("decisions", rows.DecisionRow, readers.decisions),
        Table("checks", rows.CheckRow, readers.checks),
        Table("errors", rows.ErrorRow, readers.errors),
        Table("experiences", rows.ExperienceRow, readers.experiences),
        Table("labels", rows.LabelRow, readers.labels),
        Table("usage", rows.UsageRow, readers.usage),
    )
}
