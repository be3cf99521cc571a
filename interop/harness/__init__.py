"""Drives the engines and the maintainer binary."""
