"""Measurements of the real process, against the stand-ins in tests/."""
