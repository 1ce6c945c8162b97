"""The debugger. `docs/debugging.md` is the manual and `docs/debugger-design.md` the design."""
