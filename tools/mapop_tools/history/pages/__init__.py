"""Text as pictures of text."""
