"""Native code for the fixed-function units of a card: barriers, copy engine, tensor cores and texture unit."""
