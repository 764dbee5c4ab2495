"""Data sets: reading them, lining up their classes, and pairing their frames."""
