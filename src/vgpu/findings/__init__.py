"""What a run tells its user: findings and work that was not done, their suppressions, and every report format."""
