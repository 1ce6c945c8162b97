"""What a program or a person meets on a simulated machine: its variables, its shell and its management tools."""
