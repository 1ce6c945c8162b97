"""cuBLAS and hipBLAS."""
