"""What a forgotten text reaches, what it leaves, and what is said to survive."""

import base64
import json
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem import Archive, Memory
from sessionmem.pipeline.privacy.redaction import without_text
from sessionmem.pipeline.tombstones import HashedText
from tests.support.archives import FIXTURES, assert_gone, chat, exported, texts
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

CARD = 4111222233334444


def cut(record, text):
    return without_text(record.encode(), HashedText.of(text)).decode()


def test_a_number_goes_from_arguments_results_keys_and_side_files(archive, tmp_path):
    folder, arguments = tmp_path / "in", {"id": CARD, "limits": {str(CARD): [CARD]}, "amount": 5}
    claude = Transcript().user("Pay.").use("Charge", arguments).result("ok", details={"type": str(CARD)})
    claude.write(folder)
    (side := folder / claude.id / "tool-results").mkdir(parents=True)
    for name, content in {"a.txt": f'said "{CARD}', "b.txt": CARD, "c.json": [{"card": CARD}]}.items():
        (side / name).write_text(content if isinstance(content, str) else json.dumps(content))
    codex = Rollout().user("Pay.").tool("charge", arguments, json.dumps({"output": "ok", "card": CARD}))
    codex.write(folder)
    with closing(sqlite3.connect(shutil.copy(FIXTURES / "agents-sdk" / "sqlite_session.db", folder))) as db, db:
        item = {"type": "function_call", "call_id": "c", "name": "charge", "arguments": json.dumps(arguments)}
        db.execute("INSERT INTO agent_messages (session_id, message_data) VALUES ('pay', ?)", (json.dumps(item),))
    archive.ingest([folder], embed=False)

    assert archive.forget(text=str(CARD)).remnants == ()

    assert archive.status().faults == ()
    calls = [event.text for s in archive.sessions().sessions for event in archive.show(s.id).events]
    calls = [json.loads(text.split("\n")[0][7:]) for text in calls if text.lower().startswith("charge {")]
    assert calls == [{"id": "[forgotten]", "limits": {"[forgotten]": ["[forgotten]"]}, "amount": 5}] * 3
    assert_gone(archive, str(CARD))


def test_times_ids_and_roles_stay(archive, tmp_path):
    words = ("2026", "user", "message", "call_", "content", "8000", "exec_command", "1000000000")
    said, folder = " ".join(words), tmp_path / "in"
    Rollout().user(said).command("ls", said).assistant(said).write(folder)
    Transcript().user(said).bash("ls", said).assistant(said).write(folder)
    (folder / "conversations.json").write_text(json.dumps([chat("user-2026", said, said)]))
    shutil.copy(FIXTURES / "agents-sdk" / "sqlite_session.db", folder)
    archive.ingest([folder], embed=False)
    with Memory(archive.path, embed=False) as memory:
        memory.record(task=said, outcome="success")

    def outline():
        sessions = archive.sessions().sessions
        return {
            (s.id, s.started): [(e.kind, e.time, e.ok, e.source) for e in archive.show(s.id).events] for s in sessions
        }

    before = outline()
    for word in words:
        assert "The text survives in a time, an id or a field's name" in archive.forget(text=word).warnings[0]
    assert outline() == before
    assert [word for name, _ in before for word in words if word in " ".join(texts(archive, name, kind="user"))] == []
    assert archive.status().faults == ()


def test_an_applications_message_keeps_its_audience(archive):
    with Memory(archive.path, embed=False) as memory:
        said = [{"role": "user", "content": "Tell billing that my agent is Ann."}]
        memory.add(user_id="u1", agent_id="billing", session_id="billing-1", visibility="agent", messages=said)
        with Archive(archive.path, user="u1") as scoped:
            for word in ("billing", "agent"):
                scoped.forget(text=word)
        assert "Tell [forgotten] that" in str(memory.search(user_id="u1", agent_id="billing", query="Ann"))
        assert "Ann" not in str(memory.search(user_id="u1", agent_id="sales", query="Ann"))


@pytest.mark.parametrize(
    ("text", "record", "left"),
    [
        ("lemur", r'{"text": "a \u006cemur"}', '{"text": "a [forgotten]"}'),
        ("it's/é😀", r"""{"text": "cut off {\"a\": \"it\\'s\\/\\u00e9\\ud83d\\ude00"}""", None),
        ('"pin": 4821', r'{"arguments": "{\"pin\": 4821}"}', '{"arguments": "{[forgotten]}"}'),
        ("new1", r'{"text": "a\new1"}', r'{"text": "a\new1"}'),
        ("forgot", '{"text": "[forgotten] forgot"}', '{"text": "[forgotten] [forgotten]"}'),
        (
            "4821",
            '{"n": 4821, "m": 148210, "card_id": "4821"}',
            '{"n": "[forgotten]", "m": 148210, "card_id": "[forgotten]"}',
        ),
        ("4821", '{"role": "tool", "content": {"id": 4821}}', '{"role": "tool", "content": {"id": "[forgotten]"}}'),
        ("Alice", '{"role": "user", "name": "Alice"}', '{"role": "user", "name": "[forgotten]"}'),
        ("2026", '{"ts": 2026, "a": "2026"}{"a": "2026', '{"ts": 2026, "a": "[forgotten]"}{"a": "[forgotten]'),
        ("AAAA", json.dumps({"data": "A" * 2000}), json.dumps({"data": "A" * 2000})),
        ("deep", "[" * 5000 + '"deep"' + "]" * 5000, "[" * 5000 + '"[forgotten]"' + "]" * 5000),
    ],
    ids=lambda value: value and value[:12],
)
def test_one_record(text, record, left):
    assert cut(record, text) == (left or r'{"text": "cut off {\"a\": \"[forgotten]"}')


_WORDS = st.sampled_from(["a", "\\", '"', "é", "\n", "7351", " "])
_VALUES = st.recursive(
    st.lists(_WORDS).map("".join) | st.sampled_from([7351, -17351.5, 1e100, None, True]),
    lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner) | inner.map(json.dumps),
    max_leaves=8,
)


@given(_VALUES)
def test_json_stays_valid_and_loses_the_text(value):
    left = cut(json.dumps({"type": "7351", "input": value}), "7351")
    assert json.loads(left)["type"] == "7351"
    assert left.count("7351") == 1


def test_other_forms_are_named_with_their_events(cli, archive, tmp_path):
    secret = "Zq7/lemur+Kx 9wPt4rr"
    forms = {
        "case": secret.upper(),
        "escaped": f"https://h.example/?q={quote(secret)}",
        "base64": base64.encodebytes(b"u" * 50 + secret.encode() + b"!").decode(),
        "hex": secret.encode().hex(),
        "split": f"     9→{secret[:6]}\n    10→{secret[6:]}",
        "part": secret[:-3] + "…",
    }
    rollout = Rollout().user(f"It is {secret}.")
    for output in forms.values():
        rollout.command("cat notes", output)
    path = rollout.write(tmp_path / "in")
    archive.ingest([path], embed=False)
    planned, result = archive.forget(text=secret, dry_run=True), archive.forget(text=secret)

    assert (planned.remnants, len(result.warnings)) == (result.remnants, len(forms))
    events = archive.show(rollout.id).events[1:]
    expected = [(form, str(path), event.source.lines[-1], event.ref) for form, event in zip(forms, events, strict=True)]
    assert [(one.form, one.path, one.line, one.ref) for one in result.remnants] == expected
    ran = cli("forget", "--text", secret, "--yes")
    assert ("survives in base64" in ran.err, "holds nothing" in ran.out, events[2].ref in ran.out) == (
        True,
        False,
        True,
    )
    for remnant in result.remnants:
        archive.forget(event=remnant.ref)
    assert archive.forget(text=secret, dry_run=True).warnings == ()


def test_a_path_that_holds_the_text_is_named(archive, tmp_path):
    path = Rollout().user("About okapis.").write(tmp_path / "Okapis")
    archive.ingest([path], embed=False)
    assert [(one.form, one.path) for one in archive.forget(text="okapis").remnants] == [("path", str(path))]


def test_an_event_that_lost_a_text_first_stays_out_of_a_backup(archive, tmp_path):
    rollout = Rollout().user("Hello.").user("My walrus has the code 7351x.")
    path = rollout.write(tmp_path / "in")
    archive.ingest([path], embed=False)
    with Archive(tmp_path / "backup") as backup:
        backup.ingest([path], embed=False)
        archive.forget(text="7351x")
        archive.forget(event=archive.show(rollout.id).events[1].ref)
        backup.ingest([archive.path], embed=False)
        assert texts(backup, rollout.id) == ["Hello."]
        assert_gone(backup, "walrus")


def test_an_export_has_every_other_byte(archive, tmp_path):
    path = Rollout().user("Door 2026.").write(tmp_path / "in")
    archive.ingest([path], embed=False)
    archive.forget(text="2026")
    assert exported(archive, tmp_path / "out") == {path.name: path.read_bytes().replace(b"r 2026", b"r [forgotten]")}
