"""ROCm's management tools. They show the same live readings and faults as nvidia-smi does."""
