"""One interface to every kind of model."""
