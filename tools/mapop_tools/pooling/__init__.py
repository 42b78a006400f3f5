"""From a transcript to a decision, with no model call."""
