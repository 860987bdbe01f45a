"""The comparison of cutlog with other logs. docs/peers.md has the method."""
