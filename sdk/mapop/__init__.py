"""Ask several language models, get one answer with a probability you can act on."""
