"""cuFFT and hipFFT."""
