"""Measuring panels and methods on labelled questions."""
