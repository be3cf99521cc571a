"""The rows of the seeded tables, as DuckDB expressions over a row number called `id`."""

import zlib

SEED = 7411
START_MICROS = 1_735_689_600 * 10**6  # 2025-01-01

Columns = dict[str, str]


def bits(stream: str) -> str:
    """Returns 64 random bits for each row. Streams with different names are independent."""
    return f"hash(xor(id, {zlib.crc32(stream.encode(), SEED) << 31}))"


def below(stream: str, bound: int) -> str:
    return f"({bits(stream)} % {bound})::BIGINT"


def skewed(stream: str, bound: int) -> str:
    """Each power of ten is as likely as the next."""
    return f"floor(pow({bound}, {below(stream, 10**9)} / 1e9))::BIGINT"


def token(stream: str) -> str:
    return f"lower(lpad(hex({bits(stream)}), 16, '0'))"


def _one_of(stream: str, *words: str) -> str:
    return f"{list(words)}[{skewed(stream, len(words) + 1)}]"


def _sometimes(stream: str, percent: int, value: str) -> str:
    return f"CASE WHEN {below(stream + '?', 100)} < {percent} THEN {value} END"


def _time(micros: str) -> str:
    return f"make_timestamptz({START_MICROS} + {micros})"


def parcels() -> Columns:
    """Scans of parcels, nearly in time order, with a struct, a list and a map."""
    country = _one_of("country", "DE", "FR", "PL", "ES", "IT", "NL", "SE", "PT")
    label = _one_of("label", "standard", "express", "return", "chilled", "bulky")
    return {
        "id": "id",
        "scanned_at": _time(f"id * 20000 + {below('lag', 10**6)}"),
        "sender": skewed("sender", 10**6),
        "barcode": f"{token('barcode')} || '-' || {token('check')}",
        "depot": f"'depot-' || {below('depot', 400)}",
        "status": _one_of("status", "in transit", "sorted", "delivered", "held", "lost"),
        "weight_kg": _sometimes("weight", 90, f"{below('weight', 30_000_000)} / 1e6"),
        "postage": f"({skewed('postage', 20_000)} * 0.01)::DECIMAL(10, 2)",
        "signed": f"{below('signed', 5)} = 0",
        "address": f"{{'country': {country}, 'postcode': {below('postcode', 99_999)}::INTEGER}}",
        "labels": _sometimes(
            "labels", 80, f"[{label}, 'lane-' || {below('lane', 60)}][:{below('labels', 3)}]"
        ),
        "extras": _sometimes(
            "extras", 30, f"MAP {{'van': 'v' || {below('van', 5000)}, 'order': {token('order')}}}"
        ),
    }


def sensors() -> Columns:
    """200 columns of numbers, flags and strings, some of them sparse."""
    columns = {"id": "id", "read_at": _time("id * 1000000")}
    for n in range(198):
        name = f"s{n:03}"
        kinds = (
            f"{below(name, 10**9)} / 1e4",
            f"{below(name, 100)}::INTEGER",
            skewed(name, 10**7),
            _one_of(name, "nominal", "warming", "drifting", "offline"),
            _sometimes(name, 20, f"{below(name, 5000)} / 10"),
            f"{below(name, 4)} = 0",
            _sometimes(name, 10, token(name)),
            f"{below(name, 10**6)}::INTEGER",
        )
        columns[name] = kinds[n % len(kinds)]
    return columns


def downloads() -> Columns:
    """A skewed integer, a time and a URL that are independent of each other and of the order."""
    return {
        "id": "id",
        "customer": skewed("customer", 10**7),
        "fetched_at": _time(below("fetched", 180 * 86_400 * 10**6)),
        "url": f"'https://cdn.example/' || {below('bucket', 5000)} || '/' || {token('object')}",
        "bytes": skewed("bytes", 10**9),
        "cache": _one_of("cache", "hit", "miss", "stale"),
        "client": f"{{'asn': {skewed('asn', 60_000)}, 'rtt_ms': {below('rtt', 40_000)} / 100}}",
    }


def select(columns: Columns, first: int, count: int) -> str:
    terms = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    return f"SELECT {terms} FROM range({first}, {first + count}) AS numbers(id)"
