import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.indexes.exact.schema import indexable, tokens
from sessionmem.text.synonyms import synonyms
from sessionmem.text.words import fold, is_slip, terms, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("src/getUser.ts", ["src", "get", "user", "ts"]),
        ("parseHTTPResponse max_retries", ["parse", "http", "response", "max", "retries"]),
        ("Señal CAFÉ", ["senal", "cafe"]),
        ("認証エラーinAuth", ["認証", "証エ", "エラ", "ラー", "in", "auth"]),
        ("हिन्दी text", ["हिन्दी", "text"]),
    ],
)
def test_words_take_identifiers_and_unspaced_scripts_apart(text, expected):
    assert words(text) == expected


def test_forms_of_a_word_share_a_term_and_stopwords_have_none():
    assert terms("Why was it that we wrote, writes, writing?") == ["write"] * 3


def test_folding_keeps_every_character_in_place():
    assert fold("İé \x1b[31mRed") == "ie      red"


def test_synonyms_are_found_from_any_form():
    assert synonyms("folders") == ["directory", "dir"]
    assert synonyms("zebra") == []


def test_a_slip_is_one_letter_or_one_swap():
    assert all(
        is_slip(typed, "receive") for typed in ["recieve", "receve", "receeive", "recaive", "receiv", "receivee"]
    )
    assert not any(is_slip(typed, "receive") for typed in ["receive", "recieev", "recve", "racaive", "recipe"])


def test_letters_are_folded_as_the_word_index_folds_them():
    letters = "".join(map(chr, [*range(0xC0, 0x180), *range(0x1E00, 0x1EFA)]))
    assert len(fold(letters)) == len(letters)
    assert tokens(fold(letters)) == tokens(letters)
    assert fold("Łódź, København") == "lodz, kobenhavn"


@given(st.text("abXY12_ ./éØß日本語яЖ\n", max_size=30))
def test_the_word_index_has_every_word_that_a_query_can_ask_for(text):
    assert {token for word in words(text) for token in tokens(word)} <= set(tokens(indexable(text)))
