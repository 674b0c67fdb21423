"""Each primitive in each SQL dialect, as a template over the operands `a`, `b` and `c`.

No template raises an error, whatever its operands. DuckDB and SQLite nearly follow IEEE 754. PostgreSQL
raises on overflow and on underflow, so its templates test the operands and give an infinity or 0 themselves.
SQL Server has no infinity and no booleans: there an invalid value is NULL, and a condition is 1 or 0. Its
templates repeat operands sparingly, since it limits the size of an expression with all names expanded.
"""

import math

from feat.export.columns import SPACES
from feat.export.primitives import LARGEST, LARGEST_TERM, STANDARD, Value, unknown

GATHERED = frozenset({"sum", "max", "min", "among", "lookup", "band", "replace"})  # these have no template
_LOG_LARGEST, _LOG_SMALLEST = "709.7827128933", "-745.1332191019"  # each rounded towards 0
_INFINITY = "CAST('Infinity' AS DOUBLE PRECISION)"

_COMMON = {name: f"{name.upper()}(a)" for name in STANDARD} | {
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "term": "a * b",
    "div": "a / NULLIF(b, 0)",
    "pow": "POWER(a, b)",
    "neg": "-a",
    "abs": "ABS(a)",
    "sign": "CAST(SIGN(a) AS DOUBLE)",
    "floor": "FLOOR(a)",
    "log": "LN(NULLIF(a, 0))",
    "sqrt": "SQRT(a)",
    "sin": f"CASE WHEN ABS(a) <= {LARGEST} THEN SIN(a) END",
    "cos": f"CASE WHEN ABS(a) <= {LARGEST} THEN COS(a) END",
    "asin": "CASE WHEN ABS(a) <= 1 THEN ASIN(a) END",
    "where": "CASE WHEN a THEN b ELSE c END",
    "clip": "LEAST(GREATEST(a, b), c)",
    "given": "CASE WHEN a THEN b END",
    "lt": "a < b",
    "le": "a <= b",
    "eq": "a = b",
    "and": "a AND b",
    "or": "CASE WHEN a THEN TRUE ELSE b END",  # OR may work out both sides
    "xor": "a <> b",
    "not": "NOT a",
    "finite": f"COALESCE(ABS(a) <= {LARGEST}, FALSE)",  # NaN sorts above every number
    "text": "COALESCE(CAST(a AS TEXT), '')",
    "unless": "CASE WHEN a THEN '' ELSE b END",
    "unstop": "RTRIM(a, '.')",
    "lower": "LOWER(a)",
    "has_digit": "TRANSLATE(a, '0123456789', '##########') <> a",
    "condition": "COALESCE(a, FALSE)",
    "double": "a",  # of a value that literals alone may have made
}
_CODES = [ord(space) for space in SPACES]
_SPACE_CLASS = "[" + "".join(f"\\u{code:04x}" for code in _CODES) + "]"
_PLAIN_NUMBER = r"^\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*$"
_POSTGRES_NOT_TEXT = "PG_TYPEOF(a) NOT IN ({})".format(
    ", ".join(f"CAST('{name}' AS REGTYPE)" for name in ("text", "varchar", "bpchar"))
)
# These two keep only the instant of a time with a zone, so its own clock is lost.
_DUCKDB_ZONED = "TYPEOF(a) = 'TIMESTAMP WITH TIME ZONE'"
_POSTGRES_ZONED = "PG_TYPEOF(a) = CAST('timestamptz' AS REGTYPE)"
_POSTGRES_SECONDS = "CAST(EXTRACT(EPOCH FROM a) AS DOUBLE PRECISION)"
# STRFTIME alone would also take a number, a time of day, 'now' and 30 February.
_SQLITE_SECONDS = (
    "CASE WHEN DATE(SUBSTR(a, 1, 10), '+0 days') = SUBSTR(a, 1, 10) "
    "THEN STRFTIME('%s', {}) + (STRFTIME('%f', a) - STRFTIME('%S', a)) END"
)

# Without an OFFSET on each step, these planners paste a value's formula into every use, over and over.
FENCES = {"duckdb": "", "sqlite": " LIMIT -1 OFFSET 0", "postgres": " OFFSET 0", "tsql": ""}
# PostgreSQL compiles a query that it expects to be costly, which for a large model takes ten times as long as
# running it. It guesses that this test passes one row in 200, so it compiles only for a far longer table.
FILTERS = {"postgres": "\nWHERE SIGN(RANDOM() + 1) = 1 /* always true; it delays JIT compilation */"}


def _in_range(log_size: str, result: str, overflow: str) -> str:
    return (
        f"WHEN {log_size} < {_LOG_SMALLEST} THEN 0 WHEN {log_size} < {_LOG_LARGEST} THEN {result} "
        f"ELSE {overflow} END"
    )


_SUM = (
    f"CASE WHEN SIGN(a) {{}} SIGN(b) OR ABS(a) <= {LARGEST} - ABS(b) THEN a {{}} b ELSE a * {_INFINITY} END"
)
_LOG_POWER = "SIGN(b) * LEAST(GREATEST(ABS(b), 1e-100), 1e100) * LN(a)"

_NEARLY_LARGEST = 1.797e308  # so that no rounding carries a result past the largest
_TSQL_TEXT = "CAST(a AS NVARCHAR(4000))"
_EXACTLY = "COLLATE Latin1_General_100_BIN2"  # the usual collations ignore letter case
_TSQL_TIME = "SUBSTRING(CONVERT(NVARCHAR(40), a, 126), 11, 30)"
# Other text than ISO 8601 would be read by the session's language.
_TSQL_SECONDS = (
    "CASE WHEN CONVERT(NVARCHAR(40), a, 126) LIKE '____-__-__%' "
    "THEN DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS {0}), TRY_CAST(a AS {0})) / 1e6 END"
)
_TSQL_CONDITIONS = {
    "zoned": f"TRANSLATE({_TSQL_TIME}, '+-Z', '###') <> {_TSQL_TIME}",
    "lt": "a < b",
    "le": "a <= b",
    "eq": "a = b",
    "xor": "a <> b",
    "finite": "a IS NOT NULL",
    "has_digit": _COMMON["has_digit"],
    "condition": "a",
}
_TSQL = {op: f"CASE WHEN {test} THEN 1 ELSE 0 END" for op, test in _TSQL_CONDITIONS.items()} | {
    "add": f"CASE WHEN ABS(a / 2 + b / 2) <= {_NEARLY_LARGEST / 2} THEN a + b END",
    "sub": f"CASE WHEN ABS(a / 2 - b / 2) <= {_NEARLY_LARGEST / 2} THEN a - b END",
    "mul": f"CASE WHEN ABS((a / 1e155) * (b / 1e155)) <= {_NEARLY_LARGEST / 1e155 / 1e155} THEN a * b END",
    "div": f"CASE WHEN ABS(a) / {_NEARLY_LARGEST} < ABS(b) THEN a / b END",
    "pow": "CASE WHEN b = 0 THEN 1e0 WHEN a = 0 AND b > 0 THEN 0e0 "
    f"WHEN b / 1e3 * LOG(NULLIF(a, 0)) < {_LOG_LARGEST}e-3 THEN POWER(a, b) END",
    "exp": f"CASE WHEN a < {_LOG_LARGEST} THEN EXP(a) END",
    "log": "LOG(NULLIF(a, 0))",
    "sign": "SIGN(a)",
    "sin": "SIN(a)",
    "cos": "COS(a)",
    "tanh": "CASE WHEN ABS(a) > 20 THEN SIGN(a) WHEN ABS(a) > 3e-4 THEN 1 - 2 / (EXP(2 * a) + 1) "
    "ELSE a - a * a * a / 3 END",
    "where": "CASE WHEN a = 1 THEN b ELSE c END",
    "and": "a * b",
    "or": "a + b - a * b",
    "not": "1 - a",
    "clip": "CASE WHEN a < b THEN b WHEN a > c THEN c ELSE a END",
    "given": "CASE WHEN a = 1 THEN b END",
    "text": f"ISNULL({_TSQL_TEXT}, '') {_EXACTLY}",
    "unless": "CASE WHEN a = 1 THEN '' ELSE b END",
    "strip": f"TRIM(CAST(0x{SPACES.encode('utf-16-le').hex()} AS NVARCHAR({len(SPACES)})) FROM a)",
    "unstop": "SUBSTRING(TRIM('.' FROM CONCAT('|', a)), 2, 4000)",  # RTRIM takes characters only from 2022
    "number": f"CASE WHEN {_TSQL_TEXT} <> '' THEN TRY_CAST(a AS FLOAT) END",  # or empty text would be 0
    "typed": "CASE WHEN CAST(SQL_VARIANT_PROPERTY(a, 'BaseType') AS VARCHAR(20)) NOT LIKE '%char' "
    "THEN TRY_CAST(a AS FLOAT) END",
    "seconds": _TSQL_SECONDS.format("DATETIMEOFFSET"),
    "clock": _TSQL_SECONDS.format("DATETIME2"),  # which drops the zone
}
_TSQL_PAIRS = {"max": "CASE WHEN a < b THEN b ELSE a END", "min": "CASE WHEN a > b THEN b ELSE a END"}

DIALECTS = {
    "duckdb": _COMMON
    | {
        "strip": f"TRIM(a, CONCAT({', '.join(f'CHR({code})' for code in _CODES)}))",
        "number": "CASE WHEN TYPEOF(a) <> 'VARCHAR' OR NOT CONTAINS(CAST(a AS TEXT), '_') "
        "THEN TRY_CAST(a AS DOUBLE) END",  # it would read the code 1_2 as twelve
        "typed": "CASE WHEN TYPEOF(a) <> 'VARCHAR' THEN TRY_CAST(a AS DOUBLE) END",
        "seconds": "EPOCH(a)",
        "zoned": _DUCKDB_ZONED,
        "clock": f"CASE WHEN NOT {_DUCKDB_ZONED} THEN EPOCH(a) END",
    },
    "sqlite": _COMMON
    | {
        "sin": "SIN(a)",
        "cos": "COS(a)",
        "clip": "MIN(MAX(a, b), c)",
        "strip": f"TRIM(a, CHAR({', '.join(map(str, _CODES))}))",
        "has_digit": "a GLOB '*[0-9]*'",
        # A plain cast would make 20 of the text '20 years', and 0 of empty text.
        "number": "CASE WHEN CAST(a AS REAL) = a OR TYPEOF(a) = 'integer' THEN CAST(a AS REAL) END",
        "typed": "CASE WHEN TYPEOF(a) IN ('integer', 'real') THEN CAST(a AS REAL) END",
        "seconds": _SQLITE_SECONDS.format("a"),
        "zoned": "SUBSTR(a, 11) GLOB '*[-+Zz]*'",
        "clock": _SQLITE_SECONDS.format(
            "CASE WHEN SUBSTR(a, 11) GLOB '*[-+]??:??*' THEN SUBSTR(a, 1, LENGTH(RTRIM(a)) - 6) ELSE a END"
        ),
    },
    "postgres": _COMMON
    | {
        "add": _SUM.format("<>", "+"),
        "sub": _SUM.format("=", "-"),
        "mul": "CASE WHEN a = 0 OR b = 0 THEN a * b "
        + _in_range("LN(ABS(a)) + LN(ABS(b))", "a * b", f"a * {_INFINITY} * b"),
        "div": "CASE WHEN b = 0 THEN NULL WHEN a = 0 THEN a / b "
        + _in_range("LN(ABS(a)) - LN(ABS(b))", "a / b", f"a * {_INFINITY} * b"),
        "pow": "CASE WHEN a = 0 THEN CASE WHEN b >= 0 THEN POWER(a, b) END "
        + _in_range(_LOG_POWER, "POWER(a, b)", _INFINITY),
        "exp": "CASE " + _in_range("a", "EXP(a)", f"a * {_INFINITY}"),
        "where": "CAST(CASE WHEN a THEN b ELSE c END AS DOUBLE PRECISION)",
        "double": "CAST(a AS DOUBLE PRECISION)",
        "strip": f"REGEXP_REPLACE(a, '^{_SPACE_CLASS}+|{_SPACE_CLASS}+$', '', 'g')",
        "number": f"CASE WHEN {_POSTGRES_NOT_TEXT} OR CAST(a AS TEXT) ~ '{_PLAIN_NUMBER}' "
        "THEN CAST(a AS DOUBLE PRECISION) END",
        "typed": f"CASE WHEN {_POSTGRES_NOT_TEXT} THEN CAST(a AS DOUBLE PRECISION) END",
        "seconds": _POSTGRES_SECONDS,
        "zoned": _POSTGRES_ZONED,
        "clock": f"CASE WHEN NOT {_POSTGRES_ZONED} THEN {_POSTGRES_SECONDS} END",
    },
    "tsql": _COMMON | _TSQL,
}


def template_for(value: Value, dialect: str) -> str:
    """Empty for those of `GATHERED`. What is known of the operands' sizes shortens a guard, or removes it."""
    op, (first, *rest) = value.op, value.operands
    largest = LARGEST_TERM if op == "term" else LARGEST
    is_safe, is_scaling = value.bound <= largest, op in ("mul", "term") and first.op == "constant"
    if op == "number" and value.data and (value.data.decimal == "," or value.data.unit == "%"):
        op = "typed"  # here the engine would misread the text 1.234 or 12.5, so it reads no text
    if dialect == "postgres" and is_scaling:
        return _scaling(abs(first.data), math.inf if is_safe else largest)
    if is_safe and (op in ("add", "sub") or (dialect == "tsql" and op in ("mul", "term", "div", "exp"))):
        return _COMMON[op]
    if dialect == "tsql":
        if is_scaling:
            return f"CASE WHEN ABS(b) < {largest / abs(first.data)} THEN a * b END"
        if op == "where" and first.op == "finite" and first.operands[0] is rest[0]:
            return "ISNULL(b, c)"
        if op in _TSQL_PAIRS and len(rest) == 1:
            return _TSQL_PAIRS[op]
    if op not in GATHERED and op not in DIALECTS[dialect]:
        raise unknown(op, "SQL")
    return DIALECTS[dialect].get(op, "")


def _scaling(size: float, largest: float) -> str:
    """PostgreSQL's `a * b`, where `a` is a constant of this size."""
    cases = ""
    if 0 < size <= 0.5:
        cases += f"WHEN ABS(b) <= {5e-324 / size / 2} THEN 0 "
    if size > largest / LARGEST:
        cases += f"WHEN ABS(b) >= {largest / size} THEN a * {_INFINITY} * b "
    return f"CASE {cases}ELSE a * b END" if cases else "a * b"
