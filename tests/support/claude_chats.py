"""Conversations of a claude.ai export."""

from tests.support.logs import moment

ROOT = "00000000-0000-4000-8000-000000000000"
NOTICE = "\n```\nThis block is not supported on your current device yet.\n```\n"


def message(name, sender, second, *blocks, **fields):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    text = "".join(block.get("text", NOTICE) for block in blocks if block["type"] != "thinking")
    common = {"uuid": name, "text": text, "content": blocks, "sender": sender, "created_at": moment(second)}
    return common | {"attachments": [], "files": []} | fields


def conversation(name, messages, **fields):
    updated = max((each["created_at"] for each in messages), default=moment(0))
    common = {"uuid": name, "name": "Rye bread", "created_at": moment(0), "updated_at": updated}
    return common | {"account": {"uuid": "account-1"}, "chat_messages": messages} | fields


def varied(name="bread"):
    ran = '{"returncode":1,"stdout":"","stderr":"ZeroDivisionError: division by zero"}'
    upload = {"file_name": "recipe.txt", "extracted_content": "Flour 500 g, water 400 g, salt 10 g"}
    page = {"command": "create", "id": "table", "content": "Hydration table\nEighty per cent for dark rye"}
    return conversation(
        name,
        [
            message("m1", "human", 1, "How wet is this dough?", attachments=[upload], parent_message_uuid=ROOT),
            message(
                *("m2", "assistant", 2, {"type": "thinking", "thinking": "Divide the water by the flour."}),
                "Let me work that out for you.",
                {"type": "tool_use", "id": "t1", "name": "bash_tool", "input": {"command": "python3 -c 'print(4/0)'"}},
                {"type": "tool_result", "tool_use_id": "t1", "name": "bash_tool", "content": ran, "is_error": False},
                {"type": "tool_use", "name": "artifacts", "input": page},
                {"type": "tool_result", "name": "artifacts", "content": [{"text": "OK"}], "is_error": False},
                "It has a hydration of 80 per cent.",
                parent_message_uuid="m1",
            ),
            message("m3", "human", 3, "Can I use wheat instead?", parent_message_uuid="m2"),
            message("m4", "assistant", 4, "Yes, with less water.", parent_message_uuid="m3"),
            message("m5", "human", 5, "Can I use spelt instead?", parent_message_uuid="m2"),
            message("m6", "assistant", 6, "Yes, but knead it gently.", parent_message_uuid="m5"),
        ],
    )
