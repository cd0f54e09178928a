"""Scoring forecasts against what was later measured."""
