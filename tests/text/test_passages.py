from sessionmem.text.passages import highlights, passage


def marked(text, query):
    return [text[start:end] for start, end in highlights(text, query)]


def test_the_passage_is_where_most_words_stand_together():
    filler = "Nothing of note happened here. " * 30
    text = f"The cache is warm. {filler}The cache key ignored the locale. {filler}"
    found = passage(text, "cache key locale", 100)
    assert "The cache key ignored the locale." in found
    assert found.startswith("…") and found.endswith("…") and len(found) <= 102


def test_a_short_text_is_its_own_passage_and_a_miss_gives_the_beginning():
    assert passage("Short.", "other") == "Short."
    assert passage("First words. " + "More words. " * 50, "absent", 40).startswith("First words.")


def test_highlights_cover_forms_and_parts_of_identifiers_only():
    text = "Copied maxRetryCount to the microscope; wrote RETRIES."
    assert marked(text, "copy retry write scope") == ["Copied", "Retry", "wrote", "RETRIES"]


def test_overlapping_pairs_of_characters_make_one_highlight():
    assert marked("これは認証エラーです", "認証エラー") == ["認証エラー"]
