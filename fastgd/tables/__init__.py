"""Files as numbers."""
