"""Races maintainer against delta-rs and Spark. docs/benchmarks.md has the method."""
