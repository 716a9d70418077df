"""What is kept of a lasting statement."""

from sessionmem.derive.facts.beliefs import FactKind as FactKind

SUBJECTS = (
    *("name", "pronouns", "age", "home", "address", "origin", "language", "timezone", "employer", "job", "study"),
    *("partner", "family", "pet", "health", "allergy", "medication", "access", "diet", "food", "drink", "contact"),
    *("phone", "email", "schedule", "payment", "budget", "size", "vehicle", "device", "software", "travel", "hobby"),
    *("media", "style", "account", "goal", "business", "other"),
)
