"""The tables that serve both as Go test fixtures and as inputs of the suites."""
