"""Decisions: each choice linked to the work that carried it out, and its standing in its project."""
