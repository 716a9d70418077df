"""Training and measuring the reader. docs/reader.md gives the method."""
