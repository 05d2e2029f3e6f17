"""Checks against known answers: scores, public data and simulation."""
