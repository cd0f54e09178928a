"""Recipes, samples, losses and the training loop."""
