"""cuRAND."""
