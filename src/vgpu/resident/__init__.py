"""A resident parent, which has done the imports already and forks a device process for each program."""
