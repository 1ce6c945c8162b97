"""Operators that need more than their CPU kernel. Every module here is imported, and declares its own."""
