"""Turning a reply into a probability for each option."""
