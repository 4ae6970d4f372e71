"""Document formats. Each reads the messages of a file, and writes the file with their translations."""
