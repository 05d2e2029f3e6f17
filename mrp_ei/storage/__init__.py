"""Output folders, their records, and saved draws."""
