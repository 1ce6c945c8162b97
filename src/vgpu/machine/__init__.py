"""What the processes of one simulated machine share: the memory budget, the process list and the faults."""
