"""The exit poll as users call it, on top of its own model and that of transfers."""
