"""What the debug information says: functions, variables and types."""
