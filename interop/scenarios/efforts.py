"""Rows whose columns each call for another encoding, or another kind of zstd frame."""

import random
from decimal import Decimal

import pyarrow as pa

EFFORTS = ["fast", "balanced", "smallest"]
DELTA_ENCODINGS = {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"}

# Two such parts make several pages, of which the last has one row.
PART_ROWS = 32_769


def part(number: int) -> pa.Table:
    chance = random.Random(number)
    ids = range(number * PART_ROWS, (number + 1) * PART_ROWS - number)

    def word() -> str:
        return f"w{int(3000 * chance.random() ** 4)}"

    return pa.table(
        {
            "id": ids,
            # Its differences wrap round twice, where the numbers pass the greatest int.
            "wrapping": pa.array([(i * 131_071) % 2**32 - 2**31 for i in ids], pa.int32()),
            "late": pa.array([i * 9 if i > 40_000 and i % 7 else None for i in ids], pa.int64()),
            "skewed": [int(10 ** (7 * chance.random())) for _ in ids],
            "bounded": [chance.getrandbits(32) for _ in ids],
            "noise": [chance.getrandbits(63) for _ in ids],
            "whole": [float(chance.getrandbits(17)) for _ in ids],
            "cost": pa.array([Decimal(chance.getrandbits(24)) for _ in ids], pa.decimal128(30, 0)),
            "token": [chance.randbytes(16).hex() for _ in ids],
            "ragged": [chance.randbytes(chance.randrange(4, 12)).hex() for _ in ids],
            "path": [None if i % 11 == 0 else f"/data/{i:08}/{word()}" for i in ids],
            "label": [f"label {int(40 * chance.random() ** 3)}" for _ in ids],
            "flag": [chance.random() < 0.1 for _ in ids],
            "words": [[word() for _ in range(i % 3)] for i in ids],
            "steps": [[10 * i + n for n in range(i % 4)] for i in ids],
        }
    )


def repetitive(number: int) -> pa.Table:
    """Rows that take far less room once they are sorted by their shops."""
    chance = random.Random(number)
    shops = [chance.randrange(50) for _ in range(2000)]
    columns = {f"of_shop_{n}": [f"{n} {shop}" for shop in shops] for n in range(8)}
    return pa.table({"id": range(number * len(shops), (number + 1) * len(shops)), **columns})
