"""cuBLASLt and hipBLASLt: a product described by attributes, with a bias and an activation after it."""
