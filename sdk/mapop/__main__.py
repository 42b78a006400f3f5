"""`python -m mapop`."""

from mapop.cli import main

main()
