"""From present depth and motion to future depth and clouds."""
