"""Settings in, files out."""
