"""From the IR to machine code: one linear form, one emitter for each operation, and the two tiers."""
