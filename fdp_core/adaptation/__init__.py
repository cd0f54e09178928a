"""Label-free adaptation to one drive."""
