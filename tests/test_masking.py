import random
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.masking import mask
from tests.support.archives import everything
from tests.support.rollouts import Rollout
from tests.support.secrets import samples


def test_every_format_is_masked_in_every_setting():
    assert [(name, text) for name, text, secret in samples(random.Random(1)) if secret in mask(text)] == []


def test_the_text_around_a_secret_stays():
    assert mask("日本語 key ghp_" + "a1" * 18 + " é.") == "日本語 key [secret] é."
    assert mask("mysql://root:hunter22@db/app") == "mysql://root:[secret]@db/app"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("My password is hunter22. Keep it.", "My password is [secret]. Keep it."),
        ('the passphrase is "correct horse battery staple"', 'the passphrase is "[secret]"'),
        ("my PIN is 4821", "my PIN is [secret]"),
        ("DB_PASSWORD=swordfish\nDB_USER=ann", "DB_PASSWORD=[secret]\nDB_USER=ann"),
        ("?password=a7&x!9kq&user=ann", "?password=[secret]&user=ann"),
        ("\x1b[31mghp_\x1b[m" + "a1" * 18 + "\x1b[0m ok", "\x1b[31m[secret]\x1b[0m ok"),
        ("-ghp_" + "a1" * 18 + "\n+ghp_" + "b" * 36, "-[secret]\n+[secret]"),
        ("token=" + "a1B" * 400 + " next", "token=[secret] next"),
    ],
)
def test_just_the_secret_goes(text, masked):
    assert mask(text) == masked == mask(masked)


_PIECES = (
    "password",
    "token",
    " is ",
    "=",
    ": ",
    '"',
    "a1B2c3D4e5F6",
    "é",
    "密码是",
    "\ud800",
    "\x1b[0m",
    "\n",
    "://",
    "@",
)


@given(st.lists(st.sampled_from((*_PIECES, "curl -u a:", "-----END PRIVATE KEY-----", " as the ", "→")), max_size=30))
def test_masking_only_takes_out_whole_characters(pieces):
    text = "".join(pieces)
    assert re.fullmatch(".+".join(map(re.escape, mask(text).split("[secret]"))), text, re.DOTALL)


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "id 019d6d29-0000-7fe3-adc9-000000000000",
        "token = get_refresh_token_from_store(session)",
        "api_key = os.environ['OPENAI_API_KEY']",
        "password: string",
        "Password: cfg.Password2",
        "OPENAI_API_KEY=your-api-key-goes-here-123",
        "GITHUB_TOKEN=${{ secrets.GITHUB_TOKEN }}",
        "token: self.configuration.refreshToken",
        "max_output_tokens: 10000000000000000",
        "cache key: 3f786850e387550fdab836ed7e6dc881",
        "https://user:password@example.com",
        "the task-runner-with-a-very-long-name and sk-learn-is-a-library-name",
        "outputTokens: data.usage?.completion_tokens",
        "POSTGRES_PASSWORD=<set>\nPOSTGRES_DB=shop2",
        "DB_PASSWORD=\nDB_NAME=shop_2024",
        "def sign(private_key: ed25519.Ed25519PrivateKey): ...",
        "The password is base64-encoded, and the token bug was fixed in: 3f786850e387550fdab836ed7e6dc881de23001b",
        "PWD=/home/dev/app2 OLDPWD=/tmp/a1",
        "all 27 tests pass (1m23s)",
        "--- PASS: TestRefresh2 (0.00s)",
        "| name | PASS | `step-02-check` |",
        "The password is required, and the token is refreshed by src/auth/v2/refresh.ts.",
        "password: 'Password is too short'",
        "3f78685 Refresh the token\n3f786850e387550fdab836ed7e6dc881de23001b Add a lock",
        '{"key": "019d6d29-7a1c-7fe3-adc9-3f786850e387", "token_id": "3f786850e387550fdab836ed7e6dc881"}',
        "call_id=call_Gb7gy0AoGIxbl2DEgL4h0Orr toolu_01UtM7VfnjpHB78qBvgVcj8H",
        "integrity: sha512-" + "Wi7Tj7pAQnP2" * 7 + "==",
        "mkdir -p build2 && mysql -u root -p shop2024 && docker run -u 1000:1000 -p 8080:8080 app",
        "ssh://git@host.example:2222/a.git and https://host.example:8443/@scope/name",
        'if line == "-----BEGIN RSA PRIVATE KEY-----": return read_the_private_key_from_the_rest(lines)',
        "-----BEGIN PUBLIC KEY-----\n" + "MFkw" * 20,
    ],
)
def test_code_prose_and_placeholders_stay(text):
    assert mask(text) == text


def test_only_the_log_and_the_importers_state_hold_the_original(archive, tmp_path):
    secret = "ghp_" + "z9" * 18
    rollout = (
        Rollout().user(f"Use {secret}").command(f"login {secret}", f"bad {secret}", 1).assistant(f"{secret} failed.")
    )
    archive.ingest([rollout.write(tmp_path / "in")])
    assert archive.sessions().sessions[0].title == "Use [secret]"
    assert secret in archive.show(rollout.id, raw=True).records[0]
    archive.close()
    with closing(sqlite3.connect(archive.path / "derived/events/events.db")) as store:
        store.executescript("UPDATE streams SET state = NULL; VACUUM")
    assert b"z9z9z9" not in everything(archive.path / "derived")
