"""Reading facts from messages, without an archive."""

from sessionmem.derive.facts import Message, read, resolve
from sessionmem.model import Source, StoredEvent


def message(text, ref="r0"):
    """One that starts with "A: " is the assistant's."""
    kind, text = ("assistant", text[3:]) if text.startswith("A: ") else ("user", text)
    return Message(StoredEvent(ref=ref, session="s", kind=kind, time=None, text=text, source=Source("")))


def statements(*texts):
    said = [message(text, f"r{number}") for number, text in enumerate(texts)]
    return [found for number, one in enumerate(said) for found in read(one, said[:number]).statements]


def current(*texts):
    return [belief.latest.text for belief in resolve(statements(*texts)) if not belief.successor]
