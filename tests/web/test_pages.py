"""What the pages say, drawn in this process."""

import errno
import json
import re
import shutil

import pytest
from msgspec.structs import replace

from sessionmem import Archive
from sessionmem.answers import formats
from sessionmem.answers.provenance import Provenance
from sessionmem.derive.annotations import Title
from sessionmem.pipeline.runner import lock
from sessionmem.store import Store
from tests.support.browsing import MARKUP
from tests.support.rollouts import Rollout

PARCELWATCH = "project/parcelwatch"
AFIELD = re.compile(r"^/root/(report|project/example.*)?$|\?project|budget=")


def ref_of(archive, text):
    return archive.search(text, mode="literal").hits[0].ref


def crawl(get, *starts):
    """Every page that can be reached without going far afield."""
    found, waiting = {}, list(starts)
    while waiting:
        if (address := waiting.pop().partition("#")[0].partition("?said=")[0]) not in found:
            found[address] = page = get(address)
            waiting += [one for one in page.addresses() if not AFIELD.search(one)]
    return found


def test_all_that_a_hostile_session_leads_to_is_text_and_masked(get, history):
    found = crawl(get, f"session/{history.hostile}", "search?q=banner", "trace?q=why escape the banner with a filter")
    kinds = {address.removeprefix("/root/").partition("/")[0] for address in found}
    assert kinds >= {"session", "event", "steps", "whole", "raw", "restore", "decision", "decided", "project", "resume"}
    for address, page in found.items():
        assert page.status == 200, address
        assert (history.secret in page.source) <= address.startswith("/root/raw/"), address
        if "plain=1" in address:
            continue
        assert "\x1b" not in page.source
        for tag, given in page.elements:
            assert tag != "img" and not any(name.startswith("on") for name in given), address
            assert tag != "script" or given == {"type": "module", "src": "/static/browse.js"}, address
            if not given.get("href", "#").startswith(("#", "/root/", "/static/")):
                assert (given["href"], given["rel"]) == ("https://example.com/guide", "noreferrer noopener")
    assert found[f"session/{history.hostile}"].text.count(MARKUP) >= 3
    assert "not masked" in (raw := get(f"raw/{ref_of(history.archive, 'printenv')}").text) and history.secret in raw


def test_an_applications_data_is_out_of_reach(get, history):
    with Archive(history.archive.path, tenant="acme", user="u1") as theirs:
        (event,) = theirs.show(theirs.sessions().sessions[0].id).events
    for page in ("event", "raw", "text", "whole", "restore", "decision", "steps"):
        assert get(f"{page}/{event.ref}?tenant=acme&user=u1").status == 404
    assert get(f"session/{event.session}").status == 404
    for address in ("", "report", "search?q=quokka&tenant=acme&user=u1", "trace?q=why is my quokka ill"):
        assert "unwell" not in get(address).source


def test_sessions_stand_under_their_project_and_parent_with_their_outcome(get, history):
    page = get("")
    links = page.addresses("session/")
    assert links.index(f"/root/session/{history.fork}") == links.index(f"/root/session/{history.parent}") + 1
    assert "fork main 4 events" in page.text
    assert "1 file changed 1 commit tests passed" in page.text
    assert "Request number 1" not in (narrowed := get("?project=parcelwatch&since=2026-03-20")).text
    assert len(narrowed.addresses("session/")) == 2
    assert "No session passes" in get("?since=2030-01-01").text


def test_sessions_come_in_pages(get, archive, tmp_path):
    archive.ingest([Rollout().user(f"Task {number}.").write(tmp_path) for number in range(53)], embed=False)
    first = get("?producer=codex", archive)
    assert "What came of 50 sessions here is not known yet" in first.text
    (older,) = [address for address in first.addresses() if "page=2" in address]
    assert len({*first.addresses("session/"), *get(older, archive).addresses("session/")}) == 53


def test_hits_are_marked_grouped_and_filtered(get, history):
    page = get("search?q=cache")
    assert "<mark>cache</mark>" in page.source and "Tracing" not in page.text
    assert len(sessions := page.addresses("session/")) == len(set(sessions)) >= 2
    edits = get("search?q=cache&kind=edit&until=2026-03-12&producer=codex&project=parcelwatch")
    assert {given["class"] for _, given in edits.elements if "hit " in given.get("class", "")} == {"hit edit"}
    assert len(edits.addresses("session/")) == 1
    assert "<mark>401 invalid_grant</mark>" in get("search?q=4\\d%2B inv\\w%2B&mode=regex").source
    assert "Nothing matches with these filters" in get("search?q=cache&project=ledger&mode=literal").text
    crowded = get("search?q=echo&mode=literal")  # One session has the best 30 hits, and the other is not left out.
    assert crowded.addresses("session/") == [f"/root/session/{name}" for name in (history.long, history.hostile)]
    assert len(get(crowded.addresses("search")[-1]).addresses("event/")) == 60 + 1
    assert get(f"search?q={history.decision.id}").location.startswith(f"/root/event/{history.decision.id}")
    assert get(f"search?q={history.long}").location == f"/root/session/{history.long}"


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("search?q=cache&since=soonish", 400, "'soonish' is not a date"),
        ("search?q=(&mode=regex", 400, "no regular expression"),
        ("search?q=cache&limit=-1", 400, "Give a whole number"),
        ("search?q=cache&project=nowhere", 400, "no project named"),
        ("search", 200, "also traces the decision"),
        ("trace?q=why did we pick kubernetes", 200, "holds no decision"),
        ("session/nothing", 404, "No session or ref"),
        ("decision/zzzzzzzzzzzz", 404, "No session or ref"),
        ("raw/last", 404, "is a session"),
        ("project/nowhere", 404, "no project named"),
        (f"{PARCELWATCH}?kind=file", 400, "has no kind"),
        ("follow/last", 405, "no such page"),
        ("nothing", 404, "no such page"),
    ],
)
def test_what_cannot_be_shown_is_explained(get, address, status, words):
    page = get(address)
    assert page.status == status and words in page.text


def test_the_reader_opens_on_requests_and_answers(get, history):
    page = get(f"session/{history.long}")
    assert "Answer number 20." in page.text and "Answer number 21." not in page.text
    assert "echo step" not in page.text and "450 commands" in page.text
    assert "Request number 45" in page.text  # in the outline
    assert "compacted" in page.text and 'class="badge undone"' in page.source
    assert "Last words." not in page.text and "Last words." in get(page.addresses("whole/")[0]).text
    assert "Answer number 45." in get(f"session/{history.long}?page=99").text
    fork = get(f"session/{history.fork}")
    assert "inherited" in fork.text and f"/root/session/{history.parent}" in fork.addresses()
    parent = get(f"session/{history.parent}").text
    assert parent.index("Sketched.") < parent.index("Now try two columns.")
    assert "make preview no result" in get(fork.addresses("steps/")[-1]).text


def test_every_event_is_reached_once_by_unfolding(get, history):
    seen, waiting = [], [f"session/{history.long}?page={number}" for number in (1, 2, 3)]
    while waiting:
        page = get(waiting.pop())
        seen += [given["id"] for _, given in page.elements if given.get("class", "").startswith(("message", "step"))]
        waiting += dict.fromkeys(page.addresses("steps/"))
    assert sorted(seen) == sorted(event.ref for event in history.archive.show(history.long).events)


@pytest.mark.parametrize(("turn", "step"), [(3, 0), (3, 198), (3, 199), (3, 449), (44, 1)])
def test_an_event_opens_in_its_place(get, history, turn, step):
    (hit,) = history.archive.search(rf"printed-{turn}-{step}\b", mode="regex").hits
    page = get(f"event/{hit.ref}")
    assert f"printed-{turn}-{step} " in page.text and f"Answer number {turn}." in page.text
    assert {f"/root/raw/{hit.ref}", f"/root/restore/{hit.ref}"} <= set(page.addresses())


def test_injected_context_is_folded_as_one(get, archive, tmp_path):
    session = Rollout().context("<environment_context>zsh</environment_context>")
    session.context("# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>Be brief.</INSTRUCTIONS>")
    archive.ingest(session.user("Count.").command("seq 3").write(tmp_path), embed=False)

    def folds(address):
        return ["open" in given for _, given in get(address, archive).elements if "injected" in given.get("class", "")]

    first, *_, command = archive.show("last").events
    assert folds(f"event/{command.ref}") == [False] and folds(f"event/{first.ref}") == [True]


def test_a_huge_output_shows_its_ends_and_leads_to_the_rest(get, archive, tmp_path):
    output = "\n".join(f"line {number}." for number in range(30_000))
    archive.ingest(Rollout().user("Count.").command("seq 30000", output).write(tmp_path), embed=False)
    page = get(f"whole/{archive.show('last').events[-1].ref}", archive)
    assert "line 0." in page.text and "line 29999." in page.text and "line 15000." not in page.text
    assert output in get(page.addresses("text/")[0], archive).source


def test_restore_from_here_knows_nothing_later(get, history):
    page = get(f"restore/{ref_of(history.archive, 'Answer number 2.')}?budget=500")
    assert "Request number 2" in page.text and "Request number 3" not in page.text
    assert all(get(address).status == 200 for address in page.addresses("event/"))
    assert len(page.addresses("event/")) > 1


def test_a_session_shows_how_to_resume_it(get, history):
    text = get(f"resume/{history.long}").text
    assert f"sessionmem resume {history.long} --archive {history.archive.path}" in text and "--in claude" in text


def test_a_decision_has_evidence_for_each_rung(get, history):
    page = get(f"decision/{history.decision.id}")
    ladder = page.text.partition("How far it got")[2].partition("Is this right?")[0]
    assert "Applied an edit succeeded edit parcelwatch/auth.py" in ladder
    assert "run pytest tests/test_auth.py -q exit 0" in ladder and "not seen" not in ladder
    for transition in history.decision.transitions:
        assert set(transition.refs) <= {address.partition("#")[2] for address in page.addresses("event/")}
    boxes = [given["class"].split()[1] for _, given in page.elements if given.get("class", "").startswith("box")]
    assert boxes == ["request", "decision", "error", "edit", "check", "commit"]


def test_a_decision_leads_to_what_replaced_it_and_claims_no_more_than_is_seen(get, history):
    decisions = history.archive.entities("decision", project="parcelwatch").entities
    replaced = get(f"decision/{next(one.id for one in decisions if one.standing == 'superseded')}")
    assert "Superseded" in replaced.text and "tracking_cache" in get(replaced.addresses("decision/")[0]).text
    assert "Verified not seen" in get(f"decision/{next(one.id for one in decisions if one.state == 'applied')}").text
    assert "No decision is seen" in get(f"decision/{ref_of(history.archive, 'step-5-0')}").text


def test_a_decision_is_told_as_the_question_that_led_to_it_picked(get, history, monkeypatch):
    stored, trace = history.archive.trace(history.decision.id), Archive.trace
    picked = replace(stored.story[0], role="choice", text="Only one may refresh.")
    asked = replace(stored, decision=replace(stored.decision, summary=picked.text), story=(picked,), loose=True)
    monkeypatch.setattr(Archive, "trace", lambda own, text, **_: asked if text == "why one" else trace(own, text))
    (address,) = get("trace?q=why one").addresses(f"decision/{history.decision.id}")
    text = get(address).text
    assert picked.text in text and "picked another of its passages" in text and "A loose match" in text
    other = history.archive.entities("decision", state="superseded").entities[0]
    assert picked.text not in get(f"decision/{other.id}?q=why one").text


def test_a_decision_is_corrected_rejected_and_confirmed_again(get, history, copy):
    address, name = f"decision/{history.decision.id}", history.decision.id
    unchanged = {"summary": copy.trace(name).decision.summary, "state": "verified", "standing": "current"}
    refused = get(address, copy, unchanged | {"judgement": "corrected", "note": "Kept for me"})
    assert refused.status == 400 and "Say what is right" in refused.text and "Kept for me" in refused.text
    linked = get(f"{address}?judgement=rejected&note=Planted", copy)
    assert linked.status == 200 and "Planted" not in linked.text and copy.trace(name).decision.correction is None

    assert get(address, copy, unchanged | {"judgement": "corrected", "state": "applied"}).status == 303
    said = copy.trace(name).decision.correction
    assert (said.summary, said.state, said.standing) == (None, "applied", None)
    assert "corrected by the user" in (text := get(address, copy).text) and "Verified not seen" in text

    get(address, copy, unchanged | {"judgement": "rejected"})
    assert "rejected this record" in get(address, copy).text
    assert f"/root/{address}" not in get(PARCELWATCH, copy).addresses()
    get(address, copy, {"judgement": "confirmed"})
    assert f"/root/{address}" in get(PARCELWATCH, copy).addresses()


def test_a_correction_that_cannot_be_written_is_not_lost(get, history, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Archive, "correct", refuse)
    page = get(f"decision/{history.decision.id}", form={"judgement": "corrected", "summary": "My own words."})
    assert page.status == 503 and "not saved: Read-only file system" in page.text and "My own words." in page.text


def test_a_project_over_time_and_its_report(get):
    page = get(PARCELWATCH)
    for words in ("Never cache a failed lookup.", "db-migrate", "401 invalid_grant 3 times in 1 session", "superseded"):
        assert words in page.text
    assert "database is locked" not in page.text  # It came once.
    assert page.text.index("release-notes") < page.text.index("Never cache") < page.text.index("invalid_grant")
    skills = get(f"{PARCELWATCH}?kind=skill").text
    assert "never used: load-test" in skills and "Never cache" not in skills
    report = get(page.addresses("report?")[0])
    assert "Timeline of decisions" in report.text and report.addresses("event/") and report.addresses("decision/")


def test_a_constraint_is_rejected_wherever_it_was_stated_and_brought_back(get, archive, tmp_path):
    rule = "Never push to main."
    sessions = [Rollout().user(f"Mend the {part}. {rule} Do not touch the schema.") for part in ("parser", "cache")]
    archive.ingest([session.write(tmp_path) for session in sessions], embed=False)
    page = get("project/app?kind=constraint", archive)
    hidden = [(given["name"], given["value"]) for _, given in page.elements if given.get("type") == "hidden"]
    place = hidden.index(("name", rule))
    form = dict(hidden[place - 1 : place + 2])

    assert "Bring it back" in get("judge", archive, form | {"judgement": "rejected"}).text
    assert [one.name for one in archive.entities("constraint").entities] == ["Do not touch the schema."]
    get("judge", archive, form | {"judgement": "confirmed"})
    assert f"{rule} 2 times in 2 sessions confirmed" in get("project/app", archive).text
    assert get("judge", archive, {}).status == 400


def test_an_agents_note_is_never_the_users_word(get, history, copy):
    name = copy.note("Ship the walrus on Fridays only.", kind="decision", project="parcelwatch", agent=True).id
    for address in (PARCELWATCH, "search?q=walrus", "trace?q=why ship the walrus on Fridays", f"event/{name}"):
        page = get(address, copy)
        assert "on Fridays only" in page.text and "noted by an agent" in page.text, address
    assert "noted by an agent" in formats.markdown(copy.trace(name)) and "noted by an" in formats.page(copy.trace(name))
    copy.note("Feed the walrus.", kind="idea", session=history.long, agent=True)
    assert "Feed the walrus. idea, noted by an agent" in get(f"session/{history.long}", copy).text
    assert get(f"decision/{name}", copy).location.startswith(f"/root/event/{name}")


def test_a_models_title_is_shown_as_its_own(get, history, monkeypatch):
    trace = history.archive.trace(history.decision.id)
    trace = replace(trace, decision=replace(trace.decision, title=Title("Lock the refresh", "tiny-model")))
    monkeypatch.setattr(Archive, "trace", lambda *_, **__: trace)
    for address in (f"decision/{history.decision.id}", "trace?q=why"):
        assert "Lock the refresh title by tiny-model" in get(address).text
    monkeypatch.setattr(Store, "has_notes", lambda *_: True)
    monkeypatch.setattr(Provenance, "titles", lambda _: {trace.decision.session: Title("Stop logouts", "tiny-model")})
    for address in ("", "search?q=invalid_grant", *(f"{page}/{history.decision.id}" for page in ("decision", "raw"))):
        assert re.search("Stop logouts ?title by a model", get(address).text), address
    for written in (formats.markdown(trace), formats.page(trace)):
        assert "Lock the refresh" in written and "written by tiny-model" in written


def test_a_given_title_is_never_called_a_models(get, history, monkeypatch):
    session, facts = history.decision.session, Store.session_facts
    monkeypatch.setattr(Store, "has_notes", lambda *_: True)
    monkeypatch.setattr(Provenance, "titles", lambda _: {session: Title("Stop logouts", "tiny-model")})
    monkeypatch.setattr(
        Store, "session_facts", lambda *given: {name: one._replace(titled=True) for name, one in facts(*given).items()}
    )
    title = history.archive.sessions(ids=[session]).sessions[0].title
    for address in ("", "search?q=invalid_grant", f"decision/{history.decision.id}", f"session/{session}"):
        text = get(address).text
        assert title[:20] in text and "title by a model" not in text, address


def test_following_archives_what_the_file_gained(get, archive, tmp_path):
    session = Rollout().user("Start the import.")
    archive.ingest(session.write(tmp_path), embed=False)
    news = {"cursor": archive.show(session.id, outline=True).cursor}

    def changed():
        told = json.loads(get(f"follow/{session.id}", archive, news).source)
        news.update(cursor=told["cursor"], seen=told["seen"])
        return told["changed"]

    assert not changed()
    path = session.assistant("Imported.").write(tmp_path)
    assert changed() and "Imported." in get(f"session/{session.id}", archive).text
    assert not changed()
    path.unlink()
    assert not changed()
    archive.ingest(Rollout().user("Another session.").write(tmp_path), embed=False)
    assert not changed()


def test_an_archive_that_is_absent_filled_forgotten_from_rebuilt_and_removed(get, archive, tmp_path):
    for address in ("", "search?q=cache", "session/last", "report"):
        assert f"sessionmem ingest --archive {archive.path}" in get(address, archive).text
    assert not archive.path.exists()
    session = Rollout().user("Water the orchids.")
    with Archive(archive.path) as other:
        other.ingest(session.write(tmp_path), embed=False)
        other.rebuild(embed=False)
        assert "orchids" in get(f"session/{session.id}", archive).text
        other.forget(session=session.id)
    assert get(f"session/{session.id}", archive).status == 404
    assert "Nothing is archived yet" in get("", archive).text
    shutil.rmtree(archive.path)
    assert "Nothing is archived yet" in get("search?q=orchids", archive).text


def test_a_page_says_when_it_is_stale(get, archive, tmp_path, monkeypatch):
    archive.ingest(Rollout().user("Water the orchids.").write(tmp_path), embed=False)
    monkeypatch.setattr(archive._workspace, "patience", 0)
    with lock(archive.path, "provenance"):
        assert "still indexing" in get("project/app", archive).text
    assert "still indexing" not in get("project/app", archive).text
    archive.close()
    shutil.rmtree(archive.path / "derived")
    with lock(archive.path, "write"):  # as while it is rebuilt
        assert "still indexing" in get("", archive).text
        assert (page := get("session/last", archive)).status == 503 and "still ingesting or rebuilding" in page.text
    assert "orchids" in get("session/last", archive).text


def test_an_idea_is_marked_and_reopened_in_the_inbox(get, copy):
    copy.note(f"Feed the walrus {MARKUP}", kind="idea", project="parcelwatch")
    inbox = get("ideas?topic=walrus", copy)
    [address] = inbox.addresses("idea/")
    assert "Open 1 Done 0" in inbox.text.replace("1Done", "1 Done") and "<script>window" not in inbox.source
    page = get(address, copy)
    assert f"sessionmem resume {address.rpartition('/')[2]} --in" in page.text and "<script>window" not in page.source
    assert "Reopen" in get(address, copy, {"state": "dismissed"}).text
    assert "walrus" not in get("ideas", copy).text and "walrus" in get("ideas?state=dismissed", copy).text
    get(address, copy, {"state": "open"})
    assert address in get(PARCELWATCH, copy).addresses("idea/") and "walrus" in get("ideas", copy).text
    assert [get(one, copy).status for one in ("ideas?state=soon", "idea/idea-0")] == [400, 404]
    assert get(address, copy, {}).status == 400
