"""The operations that a graph is made of, one family in each file."""
