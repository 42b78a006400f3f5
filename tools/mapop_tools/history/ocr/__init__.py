"""DebateOCR's encoder and adapter, which turn a page into a language model's own embeddings."""
