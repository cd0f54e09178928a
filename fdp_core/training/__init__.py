"""Recipes, and the one training loop. A recipe has stages, and a stage runs one or more phases through the loop."""
