"""CUPTI: the activity records and the callbacks through which profilers in the program follow its calls and work."""
