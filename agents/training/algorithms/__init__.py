"""Learning algorithms, a file for each."""
