"""Eval cases: past tasks that another agent can be set and scored on."""
