"""cuDNN's recurrent networks."""
