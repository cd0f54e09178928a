"""Dense, model-made depth labels from a teacher that is too slow to drive with."""
