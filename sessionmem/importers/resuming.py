"""What the built-in readers share: a state that is saved between records."""

from typing import Generic, TypeVar

import msgspec

from sessionmem.model import Origin

_State = TypeVar("_State", bound=msgspec.Struct)


class ResumableReader(Generic[_State]):
    """A reader whose whole memory is one Struct. It starts from `saved`, or without that from `fresh`."""

    def __init__(self, origin: Origin, saved: bytes | None, fresh: _State) -> None:
        self._origin = origin
        self._state = msgspec.msgpack.decode(saved, type=type(fresh)) if saved else fresh

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._state)
