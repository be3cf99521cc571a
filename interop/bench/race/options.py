"""The flags that the three commands share."""

import argparse


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--scale", type=positive, default=1, help="multiplies the number of files")
    flags.add_argument("--runs", type=count, default=3, help="whose median counts")
    flags.add_argument("--prepare", action="store_true", help="only build the tables")
    return flags
