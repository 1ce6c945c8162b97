"""cuBLAS, hipBLAS and rocBLAS."""
