"""The partition layer and the tag index. docs/bench-events.md has the method."""
