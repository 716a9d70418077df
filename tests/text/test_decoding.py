import pytest

from sessionmem.text.decoding import as_text, exact_encoding, well_formed

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_unicode_encoding_is_read_and_named_with_or_without_a_mark(encoding, mark):
    data = f"{mark}SELECT 'é 日本'\r\n".encode(encoding)
    assert as_text(data) == "SELECT 'é 日本'\r\n"
    assert exact_encoding(data[:4]) == encoding


def test_what_is_not_text_is_replaced_and_no_code_page_is_guessed():
    assert as_text("café".encode("cp1252")) == "caf\ufffd"
    assert well_formed("a\ud83d b\ud83d\ude00") == "a\ufffd b😀"
