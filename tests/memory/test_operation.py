import asyncio
import json
import multiprocessing
import re
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from openai import OpenAI

from sessionmem import AsyncMemory, Memory
from sessionmem.memory import Finding, LLMExtractor
from sessionmem.pipeline.runner import lock
from tests.support.applications import completion, on_disk, openai_mock, recalled, say, stated

HELLO = [{"role": "user", "content": "I like tea."}]


def test_redaction_comes_before_writing(tmp_path):
    with Memory(tmp_path / "archive", redact=partial(re.sub, r"\d+", "#")) as memory:
        call = {"id": "c1", "type": "function", "function": {"name": "dial", "arguments": '{"to": "5550142777"}'}}
        messages = [
            {"role": "user", "content": [{"type": "text", "text": "My number is 5550142777."}]},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "5550142777 is busy"},
        ]
        refs = memory.add(user_id="u1", messages=messages).refs
        attempts = [{"approach": "dial 5550142777", "outcome": "failed"}]
        made = memory.record("call 5550142777", attempts=attempts, evidence=[refs[1], "5550142777"], user_id="u1")
        assert made.experience.evidence[0].text == 'dial {"to": "#"}\n# is busy'
        assert b"5550142777" not in on_disk(memory.path)


def test_a_failing_redactor_saves_nothing(tmp_path):
    receipt = Memory(tmp_path / "archive", redact=lambda text: None).add(user_id="u1", messages=HELLO)
    assert (receipt.saved, "redact must return text" in receipt.error) == (False, True)
    assert not (tmp_path / "archive").exists()


def test_an_unusable_archive_does_not_stop_the_conversation(tmp_path):
    (tmp_path / "archive").write_text("not a folder")
    memory = Memory(tmp_path / "archive")
    receipt, recall = memory.add(user_id="u1", messages=HELLO), memory.search(user_id="u1", query="tea")
    assert (bool(receipt), bool(receipt.error), str(recall), bool(recall.error)) == (False, True, "", True)
    assert not memory.record("anything").saved


def test_a_busy_archive_refuses_writes_and_still_answers(memory):
    say(memory, "I like jazz.")
    with Memory(memory.path, tenant="acme", timeout=0.05) as impatient, lock(memory.path, "write"):
        assert "Another process" in impatient.add(user_id="u1", messages=HELLO).error
        assert not impatient.record("anything").saved
        assert "jazz" in recalled(impatient, "jazz")


def add_and_find(memory, number):
    say(memory, f"I like flavour{number}x.", user_id=f"u{number % 2}")
    return f"flavour{number}x" in recalled(memory, f"flavour{number}x", user_id=f"u{number % 2}")


@pytest.mark.parametrize(
    "pool",
    [partial(ThreadPoolExecutor, 4), partial(ProcessPoolExecutor, 2, multiprocessing.get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_workers_lose_nothing_even_beside_an_erasure(tmp_path, pool):
    with Memory(tmp_path / "archive", timeout=120) as memory, pool() as workers:
        say(memory, "I own a kayak.", user_id="leaver")
        done = workers.map(add_and_find, [memory] * 12, range(12))
        assert next(done)
        memory.forget(user_id="leaver")
        assert all(done)
        for user in (0, 1):
            assert sorted(stated(memory, user_id=f"u{user}")) == sorted(
                f"I like flavour{n}x" for n in range(user, 12, 2)
            )


def test_the_async_api(tmp_path):
    async def run():
        async with AsyncMemory(tmp_path / "archive", tenant="acme") as memory:
            receipts = await asyncio.gather(*(memory.add(user_id=user, messages=HELLO) for user in "abc"))
            await memory.forget(user_id="b")
            return all(receipts), [len((await memory.search(user_id=user, query="tea")).items) for user in "abc"]

    assert asyncio.run(run()) == (True, [1, 0, 1])
    assert {name for name in vars(Memory) if name[0] != "_"} <= set(vars(AsyncMemory))


def test_background_extraction_is_not_waited_for_and_cannot_undo_an_erasure(tmp_path):
    started, release = threading.Event(), threading.Event()

    def slow(messages):
        started.set()
        release.wait(60)
        return [Finding(ref=messages[0].ref, quote=messages[0].text)]

    with Memory(tmp_path / "archive", extractor=slow, background=True) as memory:
        assert say(memory, "Ich wohne in Graz", user_id="leaver").pending
        started.wait(60)
        say(memory, "Ich wohne in Linz")
        assert "Linz" in recalled(memory, "Linz")
        memory.forget(user_id="leaver")
        release.set()
        memory.flush()
        assert stated(memory) == ["Ich wohne in Linz"]
        assert b"graz" not in on_disk(memory.path)


LEAVING = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from sessionmem import Memory
from sessionmem.memory import Finding

def late(messages):
    with suppress(RuntimeError), ThreadPoolExecutor(1) as pool:
        while True:  # until the program is ending
            pool.submit(time.sleep, 0.01).result()
    return [Finding(ref=messages[0].ref, quote=messages[0].text)]

def add(text):
    memory.add(user_id="u1", messages=[{"role": "user", "content": text}])

memory = Memory(sys.argv[1], extractor=late, background=True, embed=False)
add("Ich wohne in Graz")
threading.Thread(target=lambda: (threading.main_thread().join(), add("Ich mag Tee"))).start()
"""


def test_a_program_that_ends_without_closing_loses_nothing_and_prints_nothing(tmp_path):
    command = [sys.executable, "-c", LEAVING, tmp_path / "archive"]
    ran = subprocess.run(command, capture_output=True, check=True, timeout=120)
    assert ran.stdout + ran.stderr == b""
    with Memory(tmp_path / "archive", embed=False) as memory:
        assert sorted(stated(memory)) == ["Ich mag Tee", "Ich wohne in Graz"]


def test_the_llm_extractor_counts_only_with_a_verbatim_quote(tmp_path):
    def answer(path, body):
        user, assistant = json.loads(body["messages"][1]["content"])
        facts = [
            {"ref": user["ref"], "quote": user["text"].split(".")[0], "kind": "fact", "subject": "home city"},
            {"ref": user["ref"], "quote": "The user owns a yacht"},
            {"ref": assistant["ref"], "quote": assistant["text"]},
            {"quote": 7},
        ]
        return completion(f"```json\n{json.dumps({'facts': facts})}\n```")

    with openai_mock(answer) as (url, requests):
        extractor = LLMExtractor(OpenAI(base_url=url, api_key="none"), "mock")
        with Memory(tmp_path / "archive", extractor=extractor) as memory:
            receipt = say(memory, "Ich wohne in Graz. sk-proj-" + "a1B2" * 12, "Sie segeln gern.")
            assert [fact.text for fact in receipt.facts] == ["Ich wohne in Graz"]
            assert receipt.warnings == ("2 of the extractor's facts had no verbatim quote.",)
            assert say(memory, "Ich wohne jetzt in Linz.", "Gut.", session_id="t2").superseded == (receipt.facts[0].id,)
    assert "a1B2a1B2" not in json.dumps(requests)
    with Memory(tmp_path / "archive") as memory:
        memory.forget(user_id="u1", session_id="t2")
        assert stated(memory) == ["Ich wohne in Graz"]
        memory.forget(user_id="u1", fact_id=receipt.facts[0].id)
        disk = on_disk(memory.path)
        assert (b"graz" in disk, b"linz" in disk) == (False, False)


@pytest.mark.parametrize("reply", [500, completion("no JSON here")])
def test_a_failing_llm_extractor_leaves_the_rules(tmp_path, reply):
    with openai_mock(lambda path, body: reply) as (url, _):
        extractor = LLMExtractor(OpenAI(base_url=url, api_key="none", max_retries=0), "mock")
        with Memory(tmp_path / "archive", extractor=extractor) as memory:
            receipt = say(memory, "I like tea.")
    assert [fact.text for fact in receipt.facts] == ["I like tea"]
    assert receipt.warnings[0].startswith("The extractor failed")


@pytest.mark.parametrize("first", ["facts", "forget"])
def test_a_damaged_row_of_the_index_is_derived_again(memory, first):
    for user in ("u1", "u2"):
        memory.add(user_id=user, messages=HELLO)
    before = memory.facts(user_id="u1")
    memory.close()
    with closing(sqlite3.connect(memory.path / "derived/memory/rows.db", isolation_level=None)) as index:
        index.execute("UPDATE entries SET statement = x'00' WHERE kind = 'fact'")
    assert first == "forget" or memory.facts(user_id="u1") == before
    assert memory.forget(user_id="u2").facts
    assert memory.facts(user_id="u1") == before != []
