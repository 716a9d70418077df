"""Items of the Responses and Chat Completions APIs, wherever they are stored.

`steps(item)` says what one item holds, and a `Thread` turns the steps of one conversation into drafts:

    thread = Thread(session="s1")
    for draft in thread.read(item, Place.of(record), key="row-7"):
        ...

A `Thread` is a msgspec Struct, so a reader's state can be its threads, encoded.
"""

from sessionmem.importers.items.steps import Step, is_item, steps, time_of, token_usage
from sessionmem.importers.items.thread import Place, Thread

SDK_PRODUCER = "agents-sdk"

__all__ = ["SDK_PRODUCER", "Place", "Step", "Thread", "is_item", "steps", "time_of", "token_usage"]
