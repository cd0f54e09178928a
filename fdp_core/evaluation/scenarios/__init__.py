"""Staged hazards and their harmless twins, with exact truth, on a synthetic street or drawn into a real drive."""
