"""Reading and checking datasets, and the files that they come in."""
