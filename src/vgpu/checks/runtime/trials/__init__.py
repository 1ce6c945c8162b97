"""Runs a launch on every core, to show that it has no finding. `docs/checks-design.md` explains trials."""
