"""How many samples to draw, and from whom."""
