"""What was said and chosen: goals, constraints, options and decisions. `analysis` reads them from the messages."""

from sessionmem.derive.dialogue.types import Choice, Dialogue, Exchange, Offer, Quote

__all__ = ["Choice", "Dialogue", "Exchange", "Offer", "Quote"]
