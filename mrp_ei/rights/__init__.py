"""Racially polarised voting over many contests, and the performance of district plans."""
