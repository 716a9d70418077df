"""Plain text: its words, sentences, passages, dates and patches. Nothing here knows what an event is."""
