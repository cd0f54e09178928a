"""`fdp bench`: our speed beside the alternatives, in one run on one machine."""
