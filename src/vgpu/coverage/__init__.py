"""`--coverage`: how often threads ran each line and took each branch of device code. See docs/coverage.md."""
