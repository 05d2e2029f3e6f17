"""Labelled draws of a table: summaries, derived quantities and saving."""
