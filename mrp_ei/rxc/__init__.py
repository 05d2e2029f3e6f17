"""R×C transfer tables from unit totals."""
