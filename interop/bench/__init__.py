"""Benchmarks against delta-rs. They are not part of CI."""
