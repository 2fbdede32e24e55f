"""What people run: Dagster definitions, schedules, sensors and the command line."""
