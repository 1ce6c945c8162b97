"""cuSPARSE."""
