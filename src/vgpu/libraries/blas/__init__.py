"""cuBLAS, cuBLASLt and hipBLAS."""
