"""One file for each kind of entity. docs/entity-kinds.md shows how to add one."""
