"""OpenCode's stores, made from what it really wrote, and both of Cursor's, made from a script of one chat."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

OPENCODE = Path(__file__).parents[2] / "fixtures" / "opencode"

SECRETS = ["hush-access-token", "hush-refresh-token", "hush-blob-key", "hush-summary-key", "hush-share"]
CHAT, HELPER = "7d1f0c52-3b6e-4c1a-9f20-5a8e4b7c6d01", "7d1f0c52-3b6e-4c1a-9f20-5a8e4b7c6d02"
SHOP = "/home/dev/my.shop"


def execute(path, script, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(script, parameters).fetchall() if parameters else connection.executescript(script)


def opencode(path, name):
    """The database of that fixture, with credentials in it. One that is already there is replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    names = ["1.19.5", name] if name == "upgraded" else [name]
    script = "DROP TABLE session_message;".join((OPENCODE / f"{each}.sql").read_text() for each in names)
    credentials = f"""
        INSERT INTO account VALUES ('a', 'dev@example.com', 'url', '{SECRETS[0]}', '{SECRETS[1]}', 1, 1, 1);
        INSERT INTO credential (id, label, value, time_created, time_updated) VALUES ('c', 'key', '{SECRETS[0]}', 1, 1);
        UPDATE {"session" if name.startswith("1") else "session_v2"} SET share_url = '{SECRETS[4]}';"""
    execute(path, f"PRAGMA synchronous = OFF; {script} {credentials} PRAGMA journal_mode = WAL")
    return path


def opencode_tree(folder):
    for name, value in map(json.loads, (OPENCODE / "1.1.53-tree.jsonl").read_text().splitlines()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(value, indent=2))
    return folder


class Chat:
    """Each step is written as a transcript has it, and as the editor's database does."""

    def __init__(self, name=CHAT, parent=None):
        self.name, self.parent, self.lines, self.bubbles, self.contents = name, parent, [], [], {}

    def user(self, text, before="<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>\n", **fields):
        block = {"type": "text", "text": f"{before}<user_query>\n{text}\n</user_query>"}
        self.lines.append({"role": "user", "message": {"content": [block]}})
        return self.bubble(type=1, text=text, **fields)

    def reply(self, text):
        self.lines.append(
            {"role": "assistant", "message": {"content": [{"type": "text", "text": f"{text}\n\n[REDACTED]"}]}}
        )
        return self.bubble(thinking={"text": "Let me see."}).bubble(text=text)

    def call(self, tool, arguments, name, params, result=None, status="completed"):
        """It shares a line with the reply before it."""
        if self.lines[-1]["role"] == "user":
            self.lines.append({"role": "assistant", "message": {"content": [{"type": "text", "text": "[REDACTED]"}]}})
        self.lines[-1]["message"]["content"].append({"type": "tool_use", "name": tool, "input": arguments})
        fields = {"name": name, "status": status, "params": json.dumps(params), "result": result and json.dumps(result)}
        return self.bubble(capabilityType=15, toolFormerData=fields)

    def shell(self, command, output, status="completed", **result):
        result = {"output": output, "rejected": False, "notInterrupted": True} | result
        params = {"command": command, "cwd": ""}
        return self.call("Shell", {"command": command}, "run_terminal_command_v2", params, result, status)

    def edit(self, file, before, after):
        path, keys = f"{SHOP}/{file}", [f"composer.content.{len(self.contents) + n}" for n in (0, 1)]
        self.contents |= dict(zip(keys, (before, after), strict=True))
        tool, given = (
            ("StrReplace", {"old_string": before, "new_string": after}) if before else ("Write", {"contents": after})
        )
        result = {"beforeContentId": keys[0], "afterContentId": keys[1]}
        return self.call(tool, {"path": path} | given, "edit_file_v2", {"relativeWorkspacePath": path}, result)

    def bubble(self, **fields):
        time = f"2026-08-24T20:01:{len(self.bubbles):02}.000Z"
        own = {"_v": 3, "type": 2, "bubbleId": f"bubble-{len(self.bubbles)}", "createdAt": time, "text": ""}
        self.bubbles.append(own | {"tokenCount": {"inputTokens": 0, "outputTokens": 0}} | fields)
        return self

    def text(self, end=None):
        return "".join(
            json.dumps(line) + "\n" for line in [*self.lines, *([{"type": "turn_ended"} | end] if end else [])]
        )

    def transcript(self, home, **end):
        folder = home / ".cursor/projects/home-dev-my-shop/agent-transcripts" / (self.parent or self.name)
        path = folder / ("subagents" if self.parent else "") / f"{self.name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text(end))
        return path

    def database(self, path):
        """As Cursor does, it leaves the bubbles that the chat no longer lists."""
        chat = {
            "_v": 18,
            "composerId": self.name,
            "name": "Tax in prices",
            "createdAt": 1787601660000,
            "modelConfig": {"modelName": "composer-2"},
            "workspaceIdentifier": {"uri": {"fsPath": SHOP}},
            "subagentInfo": self.parent and {"parentComposerId": self.parent},
            "fullConversationHeadersOnly": [
                {"bubbleId": each["bubbleId"]} for each in (*self.bubbles, {"bubbleId": "x"})
            ],
            "blobEncryptionKey": SECRETS[2],
            "speculativeSummarizationEncryptionKey": SECRETS[3],
        }
        rows = {f"bubbleId:{self.name}:{each['bubbleId']}": json.dumps(each) for each in self.bubbles}
        rows |= {
            f"composerData:{self.name}": json.dumps(chat),
            "composerData:draft": None,
            "agentKv:blob:1": SECRETS[1],
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            for table in ("ItemTable", "cursorDiskKV"):
                connection.execute(
                    f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
                )
            connection.execute("INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', ?)", SECRETS[:1])
            connection.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", (rows | self.contents).items())
        return path


def taxing(name=CHAT):
    chat = Chat(name).user("Make the price test pass. Never change the test.").reply("I will run the test first.")
    chat.shell("pytest -q", "FAILED test_price.py::test_tax\n1 failed in 0.02s\n", exitCode=1)
    chat.reply("I'll use integer arithmetic instead of floats, because cents must not be rounded twice.")
    chat.edit("price.py", "def price(net):\n    return net\n", "def price(net):\n    return net * 120 // 100\n")
    chat.edit("TAX.md", "", "Prices include a tax of twenty percent.\n")
    return chat.reply("Now the test again.").shell("pytest -q", "1 passed in 0.01s\n").reply("The test passes now.")
