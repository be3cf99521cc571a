"""Spark tables that differ in how values are stored."""

from delta.tables import DeltaTable, IdentityGenerator

from harness.spark import configured
from harness.spark_table import Columns, SparkTable


def _sometimes(value: str) -> str:
    return f"IF(id % 5 = 3, NULL, {value})"


def _pick(*values: str) -> str:
    return f"element_at(array({', '.join(values)}), int(id % {len(values)}) + 1)"


_TIMESTAMP = "timestamp_micros(1700000000123456 + id * 3600000001)"


def legacy_format(t: SparkTable) -> None:
    """INT96, fixed-length decimals and both old list layouts, beside files in the standard one."""
    values = {
        "ts": ("TIMESTAMP", _sometimes(_TIMESTAMP)),
        "small": ("DECIMAL(7,2)", _sometimes("(id - 10) * 1.25")),
        "medium": ("DECIMAL(16,4)", "(id - 10) * 1000000.0625"),
        "large": ("DECIMAL(30,6)", "(id - 10) * 100000000000000000.000001"),
        "list": ("ARRAY<INT>", _pick("array(int(id), NULL)", "array()", "NULL")),
        "map": ("MAP<STRING, ARRAY<BIGINT>>", _sometimes("map('a', array(id), 'b', NULL)")),
    }
    columns: Columns = {k: (ddl, f"CAST({value} AS {ddl})") for k, (ddl, value) in values.items()}
    # Lists whose elements cannot be null get two levels. A cast would make them nullable.
    columns["dense"] = ("ARRAY<BIGINT>", _sometimes("slice(array(id, 7L), 1, int(id % 3))"))
    columns["structs"] = ("ARRAY<STRUCT<at: TIMESTAMP>>", f"array(struct({_TIMESTAMP} AS at))")
    with configured(t.spark, {"spark.sql.parquet.writeLegacyFormat": "true"}):
        t.convert(columns, files=4)
        t.change()
    t.append()
    with configured(t.spark, {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}):
        t.append()


def legacy_calendar(t: SparkTable) -> None:
    """Ancient values in Julian files of two time zones, and in proleptic Gregorian ones."""
    days = ("0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15", "1899-12-31", "2024-02-29")
    t.create(
        {
            "day": ("DATE", _pick(*(f"DATE'{day}'" for day in days))),
            "ts": ("TIMESTAMP", _pick(*(f"TIMESTAMP'{day} 12:34:56.789012Z'" for day in days))),
        }
    )

    def calendar(mode: str) -> dict[str, str]:
        return {f"spark.sql.parquet.{k}RebaseModeInWrite": mode for k in ("datetime", "int96")}

    with configured(t.spark, calendar("LEGACY")):
        t.append(files=3)
        t.change()
        with configured(t.spark, {"spark.sql.session.timeZone": "America/Los_Angeles"}):
            t.append(files=2)
        with configured(t.spark, {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}):
            t.append(files=2)
    with configured(t.spark, calendar("CORRECTED")):
        t.append(files=2)


def type_widening(t: SparkTable) -> None:
    """Each change that the protocol allows, with files from before, between and after."""
    byte, short, integer = "tinyint(id - 20)", "smallint(id * -300)", "int(id * 1000003 - 9000000)"
    decimal = "decimal(id - 10) * 1.25"
    changes = [
        ("byte_short", "TINYINT", "SMALLINT", byte),
        ("byte_int", "TINYINT", "INT", byte),
        ("byte_long", "TINYINT", "BIGINT", byte),
        ("short_int", "SMALLINT", "INT", short),
        ("short_long", "SMALLINT", "BIGINT", short),
        ("int_long", "INT", "BIGINT", integer),
        ("float_double", "FLOAT", "DOUBLE", "float(id / 10)"),
        ("byte_double", "TINYINT", "DOUBLE", byte),
        ("short_double", "SMALLINT", "DOUBLE", short),
        ("int_double", "INT", "DOUBLE", integer),
        ("date_ntz", "DATE", "TIMESTAMP_NTZ", "date_add(DATE'1969-12-25', int(id))"),
        ("dec_precision", "DECIMAL(6,2)", "DECIMAL(9,2)", decimal),
        ("dec_scale", "DECIMAL(6,2)", "DECIMAL(14,5)", decimal),
        ("dec_fixed", "DECIMAL(12,2)", "DECIMAL(28,8)", decimal),
        ("dec_longer", "DECIMAL(20,2)", "DECIMAL(38,10)", decimal),
        ("byte_dec", "TINYINT", "DECIMAL(10,0)", byte),
        ("short_dec", "SMALLINT", "DECIMAL(12,2)", short),
        ("int_dec", "INT", "DECIMAL(20,4)", integer),
        ("long_dec", "BIGINT", "DECIMAL(23,3)", "(id - 10) * 100000000000000003"),
        ("st", "STRUCT<n: INT>", "STRUCT<n: BIGINT>", f"named_struct('n', {integer})"),
        ("list", "ARRAY<FLOAT>", "ARRAY<DOUBLE>", "array(float(id / 10), NULL)"),
        ("map", "MAP<SMALLINT, INT>", "MAP<INT, DECIMAL(12,2)>", f"map({short}, {integer})"),
    ]
    columns: Columns = {name: (old, _sometimes(value)) for name, old, _, value in changes}
    columns["twice"] = ("TINYINT", byte)
    # Widening a date does not add this feature by itself.
    features = {"delta.enableTypeWidening": "true", "delta.feature.timestampNtz": "supported"}
    t.create(columns, properties=features)
    t.append(files=3)
    t.alter("ALTER COLUMN twice TYPE INT")
    t.append()
    nested = {
        "st": ["st.n TYPE BIGINT"],
        "list": ["list.element TYPE DOUBLE"],
        "map": ["map.key TYPE INT", "map.value TYPE DECIMAL(12,2)"],
    }
    clauses = [c for name, _, new, _ in changes for c in nested.get(name, [f"{name} TYPE {new}"])]
    t.alter(f"ALTER COLUMN {', '.join(clauses)}, twice TYPE BIGINT")
    t.columns["twice"] = ("BIGINT", "id * 10000000000")
    t.change()


_VARIANT = _pick(
    'parse_json(format_string(\'{"a": %d, "b": "text %d"}\', id, id))',
    'parse_json(format_string(\'{"a": "not a number", "c": [%d, 1.5, null]}\', id))',
    'parse_json(format_string(\'{"b": {"deep": %d}}\', id))',
    "parse_json(string(id))",
    "parse_json('null')",
    "NULL",
)
_VARIANTS: Columns = {
    "v": ("VARIANT", _VARIANT),
    "st": ("STRUCT<v: VARIANT>", _sometimes(f"named_struct('v', {_VARIANT})")),
}


def variant(t: SparkTable) -> None:
    columns = _VARIANTS | {"list": ("ARRAY<VARIANT>", f"array({_VARIANT}, parse_json('true'))")}
    t.create(columns, properties={"delta.enableVariantShredding": "false"})
    t.append(files=4)
    t.change()


def shredded_variant(t: SparkTable) -> None:
    """Unshredded files, and several shreddings: Spark infers one from each file's values."""
    supported = {"delta.feature.variantShredding": "supported"}
    t.create(_VARIANTS, properties=supported | {"delta.enableVariantShredding": "false"})
    t.append(files=2)
    t.alter("SET TBLPROPERTIES ('delta.enableVariantShredding' = 'true')")
    for fields in ("'a', int(id), 'b', 'text'", "'a', string(id), 'c', array(id / 2)"):
        # A field in under a tenth of the rows stays unshredded, beside the shredded ones.
        rare = """parse_json('{"rare": true}')"""
        value = f"IF(id % 24 = 7, {rare}, to_variant_object(named_struct({fields})))"
        t.columns["v"] = ("VARIANT", _sometimes(value))
        t.columns["st"] = ("STRUCT<v: VARIANT>", f"named_struct('v', {value})")
        t.append(files=2, rows_per_file=24)
    t.change()


def preview_names(t: SparkTable) -> None:
    """The names under which these features first shipped."""
    features = ("typeWidening-preview", "variantType-preview", "variantShredding-preview")
    properties = {f"delta.feature.{name}": "supported" for name in features}
    properties |= {"delta.enableTypeWidening": "true", "delta.enableVariantShredding": "true"}
    preview = "spark.databricks.delta.{}.forceUsePreviewTableFeature"
    with configured(t.spark, {preview.format(f): "true" for f in ("variant", "variantShredding")}):
        t.create({"n": ("INT", "int(id)"), "v": ("VARIANT", _VARIANT)}, properties=properties)
        t.append(files=4)
        t.alter("ALTER COLUMN n TYPE BIGINT")
        t.change()


def generated_columns(t: SparkTable) -> None:
    """Generated, identity and default columns, and a constraint."""
    (
        DeltaTable.create(t.spark)
        .location(str(t.path))
        .addColumn("id", "BIGINT", nullable=False)
        .addColumn("note", "STRING")
        .addColumn("doubled", "BIGINT", generatedAlwaysAs="id * 2")
        .addColumn("serial", "BIGINT", generatedAlwaysAs=IdentityGenerator(start=100, step=10))
        .addColumn("status", "STRING")
        .property("delta.feature.allowColumnDefaults", "supported")
        .execute()
    )
    t.append(files=3)
    t.alter("ALTER COLUMN status SET DEFAULT 'new'")
    t.alter("ADD CONSTRAINT natural CHECK (id >= 0)")
    t.append()
    t.change()
