"""Scores denoisers on the scan at hand, without its truth."""
