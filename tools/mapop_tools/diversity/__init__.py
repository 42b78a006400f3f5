"""How many samples are worth paying for."""
