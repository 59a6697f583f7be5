"""From inputs to cached features."""
