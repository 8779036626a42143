"""A study's tables, figures, methods paragraph and HTML report."""
