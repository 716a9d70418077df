"""Finding events by exact text, words, meaning and time. docs/search.md tells how they are ranked."""
