"""The plain data that every part shares."""
