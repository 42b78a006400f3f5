"""Finding what a reply commits to."""
