"""Stand-ins for models, for tests."""
