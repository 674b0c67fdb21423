"""Each primitive in each SQL dialect, as a template over the operands `a`, `b` and `c`.

No template raises an error, whatever its operands. DuckDB and SQLite nearly follow IEEE 754. PostgreSQL
raises on overflow and on underflow, so its templates test the operands and give an infinity or 0 themselves.
SQL Server has no infinity and no booleans: there an invalid value is NULL, and a condition is 1 or 0.
"""

import sys

from feat.export.primitives import Value, is_harmless

LARGEST = sys.float_info.max
_LARGEST_TERM = 1e304  # so that thousands of terms add up without overflow
_LOG_LARGEST, _LOG_SMALLEST = "709.7827128933", "-745.1332191019"  # each rounded towards 0
_INFINITY = "CAST('Infinity' AS DOUBLE PRECISION)"

_COMMON = {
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
    "exp": "EXP(a)",
    "log": "LN(NULLIF(a, 0))",
    "sqrt": "SQRT(a)",
    "sin": f"CASE WHEN ABS(a) <= {LARGEST} THEN SIN(a) END",
    "cos": f"CASE WHEN ABS(a) <= {LARGEST} THEN COS(a) END",
    "tanh": "TANH(a)",
    "where": "CASE WHEN a THEN b ELSE c END",
    "lt": "a < b",
    "le": "a <= b",
    "eq": "a = b",
    "and": "a AND b",
    "or": "a OR b",
    "xor": "a <> b",
    "not": "NOT a",
    "finite": f"COALESCE(ABS(a) <= {LARGEST}, FALSE)",  # NaN sorts above every number
    "text": "CAST(a AS TEXT)",
    "key": "LOWER(RTRIM(TRIM(CAST(a AS TEXT)), '.'))",
    "trimmed": "COALESCE(TRIM(CAST(a AS TEXT)), '')",
    "condition": "a",
    "blank": "COALESCE(CAST(a AS TEXT), '') = ''",
    "absent": "LOWER(COALESCE(CAST(a AS TEXT), '')) IN ('', 'nan', 'inf', '-inf', 'infinity', '-infinity')",
    "double": "a",  # of a value that literals alone may have made
}
_TRUTH = "CASE LOWER(TRIM(CAST(a AS TEXT))) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 ELSE {} END"
# A plain cast would make 0 of the empty text that SQLite's CSV import leaves in a gap.
_SQLITE_NUMBER = "CASE WHEN CAST(a AS REAL) = a OR TYPEOF(a) = 'integer' THEN CAST(a AS REAL) END"

# Without an OFFSET on each step, these planners paste a value's formula into every use, over and over.
FENCES = {"duckdb": "", "sqlite": " LIMIT -1 OFFSET 0", "postgres": " OFFSET 0", "tsql": ""}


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
_TSQL_NUMBER = f"CASE WHEN {_TSQL_TEXT} <> '' THEN TRY_CAST(a AS FLOAT) END"  # or empty text would be 0
_TSQL_CONDITIONS = {
    "lt": "a < b",
    "le": "a <= b",
    "eq": "a = b",
    "xor": "a <> b",
    "finite": "a IS NOT NULL",
    "blank": f"COALESCE({_TSQL_TEXT}, '') = ''",
    "absent": f"COALESCE({_TSQL_TEXT}, '') = ''",
}
_TSQL = {op: f"CASE WHEN {test} THEN 1 ELSE 0 END" for op, test in _TSQL_CONDITIONS.items()} | {
    "add": f"CASE WHEN ABS(a / 2 + b / 2) <= {_NEARLY_LARGEST / 2} THEN a + b END",
    "sub": f"CASE WHEN ABS(a / 2 - b / 2) <= {_NEARLY_LARGEST / 2} THEN a - b END",
    "mul": f"CASE WHEN ABS(a) <= {_NEARLY_LARGEST} / IIF(ABS(b) > 1, ABS(b), 1) THEN a * b END",
    "div": f"CASE WHEN ABS(a) <= {_NEARLY_LARGEST} * IIF(ABS(b) < 1, ABS(b), 1) THEN a / NULLIF(b, 0) END",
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
    "condition": "CASE WHEN a THEN 1 ELSE 0 END",
    "text": f"{_TSQL_TEXT} {_EXACTLY}",
    "key": f"LOWER(TRIM({_TSQL_TEXT})) {_EXACTLY}",
    "trimmed": f"COALESCE(TRIM({_TSQL_TEXT}), '') {_EXACTLY}",
    "number": _TSQL_NUMBER,
    "truth": f"CASE LOWER({_TSQL_TEXT}) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 ELSE {_TSQL_NUMBER} END",
    "seconds": f"CASE WHEN {_TSQL_TEXT} <> '' THEN DATEDIFF_BIG(MICROSECOND, "
    "CAST('1970-01-01' AS DATETIMEOFFSET), TRY_CAST(a AS DATETIMEOFFSET)) / 1e6 END",
}
_TSQL_PAIRS = {"max": "CASE WHEN a < b THEN b ELSE a END", "min": "CASE WHEN a > b THEN b ELSE a END"}

DIALECTS = {
    "duckdb": _COMMON
    | {
        "number": "TRY_CAST(a AS DOUBLE)",
        "truth": _TRUTH.format("TRY_CAST(a AS DOUBLE)"),
        "seconds": "EPOCH(a)",
    },
    "sqlite": _COMMON
    | {
        "sin": "SIN(a)",
        "cos": "COS(a)",
        "number": _SQLITE_NUMBER,
        "truth": _TRUTH.format(_SQLITE_NUMBER),
        "seconds": "STRFTIME('%s', a) + (STRFTIME('%f', a) - STRFTIME('%S', a))",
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
        "number": "CAST(a AS DOUBLE PRECISION)",
        "truth": _TRUTH.format("CAST(NULLIF(CAST(a AS TEXT), '') AS DOUBLE PRECISION)"),
        "seconds": "CAST(EXTRACT(EPOCH FROM a) AS DOUBLE PRECISION)",
    },
    "tsql": _COMMON | _TSQL,
}


def template_for(value: Value, dialect: str) -> str:
    """Empty for the primitives that have any number of operands. A constant operand shortens a guard."""
    if dialect in ("postgres", "tsql") and value.op in ("mul", "term") and value.operands[0].op == "constant":
        size, largest = abs(value.operands[0].data), _LARGEST_TERM if value.op == "term" else LARGEST
        if dialect == "postgres":
            return _scaling(size, largest)
        return f"CASE WHEN ABS(b) < {largest / size} THEN a * b END" if size > largest / LARGEST else "a * b"
    if dialect == "tsql" and value.op in _TSQL_PAIRS and len(value.operands) == 2:
        return _TSQL_PAIRS[value.op]
    if value.op in ("add", "sub") and is_harmless(value):
        return _COMMON[value.op]
    return DIALECTS[dialect].get(value.op, "")


def _scaling(size: float, largest: float) -> str:
    """PostgreSQL's `a * b`, where `a` is a constant of this size."""
    cases = ""
    if 0 < size <= 0.5:
        cases += f"WHEN ABS(b) <= {5e-324 / size / 2} THEN 0 "
    if size > largest / LARGEST:
        cases += f"WHEN ABS(b) >= {largest / size} THEN a * {_INFINITY} * b "
    return f"CASE {cases}ELSE a * b END" if cases else "a * b"
