"""Frames to a Scene: ego motion, matching, fusion, traffic and health. `builder.py` calls the rest in order."""
