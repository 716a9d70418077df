"""Sessions, episodes and events, as derived from the log."""

from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.reader import Changes, OwnerChanges, Store
from sessionmem.store.rows import REF_LENGTH

__all__ = ["LISTED", "REF_LENGTH", "Changes", "Database", "OwnerChanges", "Store", "listed"]
