"""Driving coding agents' readers directly, and damaging their input."""

import json

import msgspec

from sessionmem.importers.protocol import Draft, Drop, Record, Usage
from sessionmem.model import Origin

ODD_VALUES = [None, True, -1, 0, 2**70, 1.5, "", "x", "\ud800", [], [None, [{}], "x"], {}, {"type": ["x"], "text": 1}]


def state_size(importer, lines):
    reader = importer.reader(_origin(importer), None)
    for index, line in enumerate(lines):
        reader.read(Record(line, index + 1, index))
    return len(reader.state())


def _origin(importer):
    return Origin(importer=importer.name, key="key", path="/sample.jsonl", name="sample.jsonl")


def read(importer, lines, pauses=(), origin=None):
    """What the store would end up with, reading on from a saved state before each record in `pauses`."""
    origin = origin or _origin(importer)
    reader = importer.reader(origin, None)
    last, others = {}, []
    for index, line in enumerate(lines):
        if index in pauses:
            reader = importer.reader(origin, reader.state())
        for item in list(reader.read(Record(line, index + 1, index))):
            # A copy, so that a draft changed without being given out again shows as a difference.
            copy = msgspec.json.decode(msgspec.json.encode(item), type=type(item))
            if isinstance(item, Draft | Usage):
                last[type(item), item.session, item.key] = copy
            elif isinstance(item, Drop):
                del last[Draft, item.session, item.key]
            else:
                others.append(copy)
    return list(last.values()), others


def damage(lines, choose, values=ODD_VALUES):
    """The lines with one change: a field of another shape, or a line cut, fused, dropped, repeated or moved.

    `choose(n)` gives a number below n.
    """
    lines = list(lines)
    place, action = choose(len(lines)), choose(12)
    line = lines[place]
    if action == 0:
        lines[place] = line[: choose(len(line) + 1)]
    elif action == 1:
        lines[place : place + 2] = [line[: choose(len(line) + 1)] + b"".join(lines[place + 1 : place + 2])]
    elif action == 2:
        lines.insert(choose(len(lines)), line)
    elif action == 3 and len(lines) > 1:
        del lines[place]
    elif action == 4:
        lines.insert(choose(len(lines)), lines.pop(place))
    else:
        try:
            lines[place] = json.dumps(_reshaped(json.loads(line), choose, values)).encode()
        except ValueError:
            return lines
    return lines


def _reshaped(value, choose, values):
    if isinstance(value, dict | list) and value and choose(12):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        deep = [key for key in keys if isinstance(value[key], dict | list)]
        key = deep[choose(len(deep))] if deep and choose(2) else keys[choose(len(keys))]
        value[key] = _reshaped(value[key], choose, values)
        return value
    other = values[choose(len(values))]
    if isinstance(value, str) and isinstance(other, str) and choose(2):
        cut = choose(len(value) + 1)
        return value[:cut] + other + value[cut + choose(8) :]
    return other
