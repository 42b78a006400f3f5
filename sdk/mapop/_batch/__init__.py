"""Running a panel over the rows of a file."""
