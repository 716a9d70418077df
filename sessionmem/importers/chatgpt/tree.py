"""A conversation's nodes in reading order, and which of them the user last saw."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sessionmem.importers.content import as_dict, as_id, as_list
from sessionmem.importers.lines import seconds

_NO_PARENT = ""


class MessageTree:
    """The `mapping` of a conversation, whatever links it lacks and even if they form a loop."""

    def __init__(self, mapping: dict[str, Any], current: str) -> None:
        nodes = {name: as_dict(node) for name, node in mapping.items() if name != _NO_PARENT}
        self.messages = {name: as_dict(node.get("message")) for name, node in nodes.items()}
        self.parents = _parents(nodes)
        self._children: dict[str, list[str]] = defaultdict(list)
        for name in sorted(nodes, key=self._time):
            self._children[self.parents[name]].append(name)
        # A missing node splits the tree. The parts that it cut off were not abandoned, so each has a thread.
        thread = self.lineage(current)
        top = self.parents[thread[-1]] if thread else None
        self._tops = sorted(self._children.keys() - nodes.keys(), key=lambda name: (name == top, name))
        self.shown = set(thread)
        for other in self._tops:
            if other != top:
                self.shown.update(self.lineage(self._newest_leaf(other)))

    def lineage(self, name: str) -> list[str]:
        """A node and its ancestors, nearest first."""
        names = []
        while name in self.parents:
            names.append(name)
            name = self.parents[name]
        return names

    def __iter__(self) -> Iterator[str]:
        """Parents before children, and abandoned branches before the one that replaced them."""
        for top in self._tops:
            yield from self._below(top)

    def _below(self, top: str) -> Iterator[str]:
        stack = [top]
        while stack:
            name = stack.pop()
            if name != top:
                yield name
            stack.extend(sorted(self._children.get(name, ()), key=self.shown.__contains__)[::-1])

    def _newest_leaf(self, top: str) -> str:
        leaves = [name for name in self._below(top) if name not in self._children]
        return max(reversed(leaves), key=self._time)

    def _time(self, name: str) -> float:
        return seconds(self.messages[name].get("create_time"))


def _parents(nodes: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Each node's parent, from `parent` or else from `children`, with every loop cut."""
    listed = {as_id(child): name for name, node in nodes.items() for child in as_list(node.get("children"))}
    parents = {name: as_id(node.get("parent")) or listed.get(name, _NO_PARENT) for name, node in nodes.items()}
    reached_from: dict[str, str] = {}
    for first in nodes:
        name = first
        while name in parents and name not in reached_from:
            reached_from[name] = first
            name = parents[name]
        if reached_from.get(name) == first:
            parents[name] = _NO_PARENT
    return parents
