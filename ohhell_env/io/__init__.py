"""Rules files and game records, and the reading and writing of files that they share."""
