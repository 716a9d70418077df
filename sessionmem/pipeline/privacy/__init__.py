"""The parts of erasing and excluding: what is meant, which sessions and records that reaches, and what is left."""
