"""Records join up to the bytes they were cut from, and hold the values that were written."""

import io
import json
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.errors import InputError
from sessionmem.sources import scanner
from sessionmem.sources.framing import cut, value_in

awkward = st.text('[]{}",:\\ \n\u2028é😀', max_size=6)
anything = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward, inner, max_size=3),
    max_leaves=6,
)
objects = st.lists(st.dictionaries(awkward, anything, max_size=3), max_size=4)
styles = st.fixed_dictionaries({"indent": st.sampled_from([None, 0, 2]), "ensure_ascii": st.booleans()})
blocks = st.integers(1, 40)


def records(data, framing, offset=0, block=1 << 20):
    with patch.object(scanner, "_BLOCK", block):
        return list(cut(io.BytesIO(data), framing, offset))


def decoded(found, framing):
    return [json.loads(value) for record in found if (value := value_in(framing, record)) is not None]


def written(values, framing, style):
    if framing == "array":
        return json.dumps(values, **style).encode()
    style = style | {"indent": None} if framing == "lines" else style
    return "".join(json.dumps(value, **style) + "\r\n" for value in values).encode()


@given(st.lists(anything, max_size=5), styles, blocks, st.booleans(), st.sampled_from([b"", b"\xef\xbb\xbf", b"\n "]))
def test_an_array_is_cut_into_its_elements(values, style, block, wrapped, lead):
    whole = {"data": {"items": "["}, "conversations": values, "next": ["]"]} if wrapped else values
    data = lead + json.dumps(whole, **style).encode()
    found = records(data, "array", block=block)
    assert (b"".join(found), decoded(found, "array")) == (data, values)


@given(objects, styles, blocks, st.sampled_from(["lines", "values", "array"]), st.data())
def test_reading_a_growing_file_equals_reading_it_whole(values, style, block, framing, draw):
    data, early = written(values, framing, style), []
    with suppress(InputError), patch.object(scanner, "_BLOCK", block):
        early.extend(cut(io.BytesIO(data[: draw.draw(st.integers(0, len(data)))]), framing))
    found = early + records(data, framing, sum(map(len, early)), block)
    assert (b"".join(found), decoded(found, framing)) == (data, values)


@given(st.text('[]{}",:\\ \n1a', max_size=30), blocks, st.sampled_from(["lines", "values", "array", "text"]))
def test_any_bytes_give_a_prefix_of_themselves(text, block, framing):
    data, found = f"[{text}".encode(), []
    with suppress(InputError), patch.object(scanner, "_BLOCK", block):
        found.extend(cut(io.BytesIO(data), framing))
    assert all(found)
    assert data.startswith(b"".join(found))


@pytest.mark.parametrize(("last", "taken"), [(b'{"b": 2}', True), (b'{"b": ', False), (b"12", False)])
def test_a_last_line_without_a_newline_is_taken_only_if_it_is_whole(last, taken):
    assert records(b'{"a": 1}\n' + last, "lines") == [b'{"a": 1}\n'] + [last] * taken


def test_a_broken_pretty_value_reaches_to_the_next():
    assert records(b'{\n "a": 1\n}\n{\n "b": \n{\n "c": 3\n}\n', "values")[0] == b'{\n "a": 1\n}\n'
    assert records(b'{\n "b": ?\n}\n{\n "c": 3\n}\n', "values") == [b'{\n "b": ?\n}\n', b'{\n "c": 3\n}\n']


def test_an_unfinished_value_without_indentation_waits():
    assert records(b'{\n"a": [\n{', "values") == []


def test_joined_arrays_are_read_as_one():
    assert decoded(records(b"[\n1\n]\n[\n2\n]\n", "array"), "array") == [1, 2]
