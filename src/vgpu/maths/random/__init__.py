"""Random and quasi-random numbers, in the sequences that a card makes."""
