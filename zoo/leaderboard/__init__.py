"""`zoo benchmark`: plan the rows, train them, score them beside the floors, write them out."""
