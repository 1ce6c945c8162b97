"""The vendors' runtime, driver and management libraries: one Python function for each entry point."""
