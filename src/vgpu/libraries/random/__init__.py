"""cuRAND, hipRAND, and the random numbers of the PyTorch bridge."""
