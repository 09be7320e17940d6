"""Learning from rows that are seen once. No learner keeps a row."""
