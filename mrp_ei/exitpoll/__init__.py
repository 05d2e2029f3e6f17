"""Ecological exit polls: an individual-level model, tied to units' results."""
