"""What runs beside kernels as native code: the scheduler, and checked access to memory."""
