"""Vendor libraries under their real names, computed with NumPy and SciPy directly on device memory."""
