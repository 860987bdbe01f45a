"""The event store beside PostgreSQL. docs/bench-events.md has the method."""
