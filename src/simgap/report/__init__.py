"""Findings as people read them. Nothing here reads the data again."""
