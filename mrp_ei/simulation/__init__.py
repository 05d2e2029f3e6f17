"""Simulated places whose answers are known."""
