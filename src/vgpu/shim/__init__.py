"""The libraries that a program loads in place of the vendor's: a C transport, and generated entry points."""
