"""Methods that use the reasoning in replies, and not only their answers."""
