"""Events, catalogues and ids, and the ways to read, generate and split them."""
