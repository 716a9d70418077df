"""Training the reader of facts. docs/facts.md explains it."""
