"""What memory said is not saved again, and does not outlive what it quoted."""

import html
import json

import pytest

from sessionmem import Archive
from sessionmem.memory import exchanges
from sessionmem.memory.transcript import Transcript
from tests.support.applications import on_disk, recalled, say


def result(output, name="search_memory"):
    call = {"type": "function_call", "call_id": "c1", "name": name, "arguments": '{"query": "boats"}'}
    return [call, {"type": "function_call_output", "call_id": "c1", "output": output}]


def parts(*texts):
    return [{"type": "input_text", "text": text} for text in texts]


CARRIERS = {
    "before": lambda block: [{"role": "user", "content": f"{block}\n\nAny paddling tips?"}],
    "after": lambda block: [{"role": "user", "content": f"Any paddling tips? Context: {block}"}],
    "around": lambda block: [{"role": "user", "content": f"{block}\nAny paddling tips?\n{block}"}],
    "part": lambda block: [{"role": "user", "content": parts(block, "Any paddling tips?")}],
    "cut short": lambda block: [{"role": "user", "content": f"{block[:-30]}\n\nAny paddling tips?"}],
    "quoted": lambda block: [{"role": "user", "content": "> " + block.replace("\n", "\n> ") + "\nAny paddling tips?"}],
    "assistant": lambda block: [{"role": "assistant", "content": f"My notes: {block} Any paddling tips?"}],
    "system": lambda block: [{"role": "system", "content": block}, {"role": "user", "content": "Any paddling tips?"}],
    "json": lambda block: result(json.dumps({"memory": block, "next": "Any paddling tips?"}), "look_up"),
    "go": lambda block: result(json.dumps([block, "Any paddling tips?"]).replace("<", "\\u003c"), "look_up"),
    "html": lambda block: result(f"<pre>{html.escape(block)}</pre> Any paddling tips?", "look_up"),
}


def test_a_block_is_not_saved_and_what_came_with_it_is(memory):
    say(memory, "I own a kayak.", user_id="source")
    block = recalled(memory, "kayak", user_id="source")
    memory.add_many({"user_id": name, "messages": carry(block)} for name, carry in CARRIERS.items())
    for name in CARRIERS:
        (found,) = memory.search(user_id=name, query="kayak paddling recalled memory").items
        assert ("Any paddling tips?" in found.text, "ecall" in found.text) == (True, False), name
    memory.forget(user_id="source")
    assert b"kayak" not in on_disk(memory.path)


def test_a_result_or_a_message_that_is_only_a_block_is_never_recalled(memory):
    say(memory, "I own a kayak.", user_id="source")
    block = recalled(memory, "kayak", user_id="source")
    alone = [{"role": role, "content": block} for role in ("user", "assistant")]
    for messages in (alone, result(block, "look_up"), result("Nothing was found.")):
        memory.add(user_id="u1", messages=messages)
    assert recalled(memory, "kayak boats recalled memory omitted") == ""


def test_a_mention_of_the_tag_is_the_users_own(memory):
    say(memory, "Why does <sessionmem-recall> show up on my invoice?")
    assert "show up on my invoice" in recalled(memory, "invoice")


@pytest.fixture
def as_released(monkeypatch):
    """Saves messages with their blocks whole."""

    def save(memory, user_id, messages):
        with monkeypatch.context() as patch:
            patch.setattr(exchanges, "without_recalls", lambda value: value)
            assert memory.add(user_id=user_id, session_id="quoting", messages=messages).saved
            Transcript(memory, user_id, "compacted", None, None, "user").compact(messages)

    return save


@pytest.mark.parametrize("what", ["conversation", "fact", "by command", "experience", "shared experience"])
def test_what_is_forgotten_leaves_the_blocks_that_the_first_release_saved(memory, as_released, what):
    if what.endswith("experience"):
        owner = {} if what.startswith("shared") else {"user_id": "u1"}
        name = memory.record("the kayak leaks at the seam", "failure", **owner).experience.id
        block = str(memory.retrieve("kayak leaks seam", user_id="u1"))
    else:
        (fact,) = say(memory, "I own a kayak.").facts
        block = recalled(memory, "kayak")
    as_released(memory, "u1", [*result(block), *CARRIERS["before"](block), *CARRIERS["json"](block)])
    assert on_disk(memory.path).count(b"recalled data") >= 6
    assert "ecall" not in "".join(item.text for item in memory.search(user_id="u1", query="paddling kayak").items)

    if what.endswith("experience"):
        memory.forget_experience(name, **owner)
    elif what == "by command":
        with Archive(memory.path, tenant="acme", user="u1") as archive:
            archive.forget(session="t1")
    else:
        memory.forget(user_id="u1", **({"fact_id": fact.id} if what == "fact" else {"session_id": "t1"}))

    assert b"kayak" not in on_disk(memory.path)
    assert "Any paddling tips?" in recalled(memory, "paddling")
    assert len(Transcript(memory, "u1", "compacted", None, None, "user").items()) == 5
    with Archive(memory.path) as archive:
        assert (archive.check().ok, archive.check().repaired) == (True, [])
