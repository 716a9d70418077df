import io

from hypothesis import given
from hypothesis import strategies as st

from sessionmem.terminal import Printer, cells

TEXT = st.lists(st.text("ab_-[]/é日本", min_size=1, max_size=60), max_size=12).map(" ".join)
WIDTH = st.integers(40, 120)
REF = "s20wr2w357qj"


def printed(width, write):
    stream = io.StringIO()
    out = Printer(stream)
    out.width = width
    write(out)
    return stream.getvalue().splitlines()


@given(text=TEXT, width=WIDTH)
def test_wrapping_fits_the_width_and_loses_nothing(text, width):
    lines = printed(width, lambda out: out.wrap(text[:2], (text[2:9], "match"), text[9:], indent=4))
    assert all(cells(line) <= width for line in lines)
    assert "".join("".join(lines).split()) == text.replace(" ", "")


@given(texts=st.lists(TEXT, min_size=1, max_size=5), place=st.integers(0, 5), width=WIDTH)
def test_a_table_keeps_a_ref_whole_and_fits_if_it_can(texts, place, width):
    row = [*texts[:place], REF, *texts[place:]]
    _, line = printed(width, lambda out: out.table(["h"] * len(row), [row]))
    assert REF in line
    assert cells(line) <= max(width, 14 * len(row))
