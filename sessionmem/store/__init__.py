"""Sessions, episodes and events, as derived from the log."""

from sessionmem.store.database import Database
from sessionmem.store.reader import Changes, OwnerChanges, Store
from sessionmem.store.rows import REF_LENGTH

__all__ = ["REF_LENGTH", "Changes", "Database", "OwnerChanges", "Store"]
