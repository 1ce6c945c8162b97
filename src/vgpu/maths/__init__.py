"""Mathematics on NumPy arrays. It knows nothing of handles, threads or devices."""
