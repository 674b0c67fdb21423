import gzip
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from feat.data.files import ReadOptions, TableFile, header, reading
from feat.data.inputs import Input, View
from feat.errors import InputError

CLEAN = """price,count,day,ok,kind
1234.5,3,2024-01-31,True,épi
0.25,1200,2024-02-01,False,elm
,7,2024-03-02,True,épi
"""
EXPECTED = {
    "price": [1234.5, 0.25, np.nan],
    "count": [3, 1200, 7],
    "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-02"]).as_unit("us"),
    "ok": [True, False, True],
    "kind": pd.Series(["épi", "elm", "épi"], dtype=object),
}
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def opened(tmp_path):
    def open_file(content, name="t.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return TableFile(tmp_path / name, ReadOptions.from_settings(settings))

    return open_file


def with_dates(*dates):
    text = CLEAN
    for old, new in zip(["2024-01-31", "2024-02-01", "2024-03-02"], dates, strict=True):
        text = text.replace(old, new)
    return text


def one_column(values):
    return "x,y\n" + "".join(f'"{value}",{i % 2}\n' for i, value in enumerate(values))


def assert_clean(file):
    pd.testing.assert_frame_equal(file.read().reset_index(drop=True), pd.DataFrame(EXPECTED))


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n0.25", "\n,,,,\n  \n0.25") + ",,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in one row": CLEAN.replace("elm", "elm,"),
    "spaces": CLEAN.replace(",", " , "),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "Excel's sep line": "sep=;\n" + SEMICOLONS,
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "whole numbers with a point": CLEAN.replace(",3,", ",3.0,"),
    "gap words": CLEAN.replace("\n,7", "\n#DIV/0!,7"),
    "case": CLEAN.replace("False", "FALSE").replace("02,True,épi", "02,true,Épi"),
    "decomposed accent": CLEAN.replace("épi", unicodedata.normalize("NFD", "épi"), 1),
    "day first": with_dates("31/01/2024", "01/02/2024", "02/03/2024"),
    "month first": with_dates("1/31/24", "2/1/24", "3/2/24"),
    "dots": with_dates("31.01.2024", "01.02.2024", "02.03.2024"),
    "month names": with_dates("31 Jan 2024", "1-Feb-2024", '"March 2, 2024"'),
    "offsets": with_dates("2024-01-31T00:00+01:00", "2024-02-01T00:00Z", "2024/03/02"),
    "title": "Sales\n\n" + CLEAN,
    "padded titles": "Sales,,,,\nMade on:,2024-05-01,,,\n,,,,\n" + CLEAN,
    "title with a comma": "Sales, by day\n" + SEMICOLONS,
    "footnotes": CLEAN + "\nSource: the shop, 2024\n* Prices are rounded,,,,\n",
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(opened, name):
    assert_clean(opened(SAME[name]))


CURED = [
    ("Sales,by,day,,2024\n\n" + CLEAN, "Line 1 .* set read.skip_rows to 2", {"skip_rows": 2}),
    (CLEAN.replace("\n0.25", "\nSource: the shop\n0.25"), "Line 3 .* 1 cell", {"skip_rows": [3]}),
    (CLEAN.replace("kind\n", "kind\nEUR,n,,,\n"), "Line 2 .*'EUR'.*read.skip_rows", {"skip_rows": [2]}),
    (CLEAN + "5,6\n", "Line 5 .* 2 cells", {"skip_rows": [5]}),
    (CLEAN + "1,2,3,4,5,6\n", "Line 5 .* 6 cells", {"skip_rows": [5]}),
    (
        CLEAN.replace("\n,7", "\n\nlost,7"),
        "Line 5 .*'lost' in column 'price'.*read.missing",
        {"missing": "lost"},
    ),
    (CLEAN.encode("cp1252"), "read.encoding", {"encoding": "cp1252"}),
    (CLEAN.encode("utf-16"), "read.encoding", {"encoding": "utf-16"}),
    (
        CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
        "Line 2 .*'1234,5'.*read.decimal",
        {"decimal": ","},
    ),
]


@pytest.mark.parametrize(("content", "message", "cure"), CURED)
def test_the_message_names_the_setting_that_cures_the_file(opened, content, message, cure):
    with pytest.raises(InputError, match=message):
        opened(content).read()
    assert_clean(opened(content, **cure))


@pytest.mark.parametrize(
    ("content", "message", "cure", "value"),
    [
        ("x;y\n1.234;1\n", "'1.234'.*read.decimal", {"decimal": ","}, 1234),
        ("x;y\n1,234;1\n", "'1,234'.*read.decimal", {"decimal": ","}, 1.234),
        ('x,y\n"1,234",1\n', "'1,234'.*read.decimal", {"decimal": "."}, 1234),
        ("x\n01/02/2024\n", "'01/02/2024'.*read.day_first", {"day_first": True}, pd.Timestamp("2024-02-01")),
    ],
)
def test_an_ambiguous_value_is_not_guessed(opened, content, message, cure, value):
    with pytest.raises(InputError, match=f"Line 2 .*{message}"):
        opened(content).read()
    assert opened(content, **cure).read()["x"].item() == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "names 'a' twice"),
        ('a,b\n1,"x\n2,y\n', "Line 2 .* quote"),
        ('a,b\n1,"x\ny"\n2,z\n3,z\n4x4,z\n', "Line 6 .*'4x4'"),
        (one_column(["$1.50", "$2.25", "£7"]), r"Line 4 .*'£7'.* is in £, where .* are in \$"),
        (one_column(["12 kg", "13 kg", "1.5 kg"]), "Line 2 .* not a number"),
        (one_column(["12%", "13.5%", "14", "1%"]), "Line 4 .*'14'.* has no %"),
        (one_column([1.5, 2.5, 3.5, 4.5, *["unknown"] * 9]), "Line 6 .*'unknown'"),
        (one_column([*[1, 2, 3] * 20, "tow"]), "Line 62 .*'tow'"),
        (one_column(["13/01/2024", "01/14/2024"]), "Line 3 .* order of the others"),
        (one_column(["2024-01-31", "2024-02-30"]), "Line 3 .* not a date"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content).read()


@pytest.mark.parametrize(
    ("values", "noted"),
    [
        (["0", "1", "2", "3+"] * 10, True),
        (["36 months", "60 months"] * 10, True),
        ([*map(str, range(100)), *(f"PC {i}" for i in range(30))], True),
        (["AA", "Aa", "aa", "None"] * 5, False),
        (["1st", "2nd", "3rd", "Crew"], False),
        (["1.2.10", "1.3.11"], False),
    ],
)
def test_labels_that_look_like_numbers_stay_labels(opened, values, noted):
    file = opened(one_column(values))
    assert file.read()["x"].tolist() == values
    assert bool(file.notes) == noted


def test_text_and_missing_settings(opened):
    table = opened("zip,x\n007,-999\n010,2.5\n", text=["ZIP"], missing=[-999]).read()
    assert table["zip"].tolist() == ["007", "010"]
    np.testing.assert_array_equal(table["x"], [np.nan, 2.5])


def test_gzip_parquet_and_excel(opened, tmp_path):
    assert_clean(opened(gzip.compress(SAME["tabs"].encode()), "t.TSV.GZ"))
    pd.DataFrame(EXPECTED).set_axis([5, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert_clean(TableFile(tmp_path / "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="Data", index=False, startrow=1, startcol=1)
    with pytest.raises(InputError, match=r"'Notes', 'Data'.*read\.sheet"):
        TableFile(tmp_path / "t.xlsx")
    assert_clean(TableFile(tmp_path / "t.xlsx", ReadOptions(sheet="Data")))
    assert_clean(TableFile(tmp_path / "t.xlsx", ReadOptions(sheet=2)))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx", "t.xls"])
def test_a_damaged_file_is_named(opened, name):
    with pytest.raises(InputError, match=name):
        opened(gzip.compress(CLEAN.encode())[:-20], name).read()


def test_limits_and_wrong_settings_are_refused_at_once(opened):
    with pytest.raises(InputError, match="the limit is 50,000"):
        opened(",".join(f"c{i}" for i in range(header.MAX_COLUMNS + 1)))
    with pytest.raises(InputError, match="Did you mean 'separator'"):
        opened(CLEAN, seperator=";")
    for key in ["separator", "decimal", "day_first", "encoding", "skip_rows"]:
        with pytest.raises(InputError, match=f"read.{key} must be"):
            opened(CLEAN, **{key: "rot13"})


def test_pieces_are_typed_by_the_model_and_not_by_their_own_cells(opened, monkeypatch):
    monkeypatch.setattr(reading, "PIECE_CELLS", 1)
    inputs = [
        Input("Code", View.CATEGORY, levels=("007", "NA", "Oak")),
        Input("x"),
        Input("day", View.MONTH),
    ]
    file = opened("junk,day,X,code\n?,,1,007\n5,31/01/2024,NA,NA\nz,01/02/2024,0.1,oak\nz,,2,n/a\n")
    pieces = [X for X, _ in file.stream(inputs)]
    table = pd.concat(pieces)
    assert len(pieces) == 4 and file.share_read == 1
    assert table["Code"].fillna("gap").tolist() == ["007", "NA", "Oak", "gap"]
    np.testing.assert_array_equal(table["x"], [1, np.nan, 0.1, 2])
    np.testing.assert_array_equal(table["day"].dt.month, [np.nan, 1, 2, np.nan])


@pytest.mark.parametrize(
    ("content", "rows"),
    [("x,y\n1,2\n,\n\n ,\n3,4\n\n,\n", [1, None, None, 3]), ('x\n1\n\n""\n3\n\n', [1, None, None, 3])],
)
def test_a_row_of_empty_cells_is_a_row_to_predict_and_none_to_learn_from(opened, tmp_path, content, rows):
    pd.DataFrame({"x": rows}).to_excel(tmp_path / "t.xlsx", index=False)
    for file in opened(content), TableFile(tmp_path / "t.xlsx"):
        np.testing.assert_array_equal(file.whole(file.stream([Input("x")]))[0].x, np.array(rows, float))
        assert file.read().x.tolist() == [1, 3]


def test_at_predict_a_word_among_numbers_or_a_lost_column_is_an_error(opened):
    with pytest.raises(InputError, match=r"Line 2 .*'tall' in column 'x'"):
        opened("x\ntall\n").read_as([Input("x")])
    with pytest.raises(InputError, match=r"Column 'A' is not in t\.csv"):
        opened("a,b\n1,2\n").read_as([Input("a"), Input("A")])


def test_seeded_noise_is_read_or_refused_but_never_crashes(opened):
    random = np.random.default_rng(0)
    parts = [*',,,;\n\n\t" .-\r\0', "1", "23", "a", "NA", "true", "1/2/2024", "2024-01-05", "é", "1e999"]
    outcomes = set()
    for _ in range(400):
        try:
            table = opened("a,b\n" + "".join(random.choice(parts, random.integers(1, 9)))).read()
            outcomes.add(tuple(table.columns))
        except InputError:
            outcomes.add("refused")
    assert {("a", "b"), "refused"} <= outcomes


def test_parquets_own_types(tmp_path):
    stored = {
        "decimal": [Decimal("1.25"), None],
        "duration": pd.to_timedelta([36, None], "h"),
        "count": pd.array([3, None], dtype="Int64"),
        "digits": ["2.5", None],
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "t.parquet")
    file = TableFile(tmp_path / "t.parquet")
    for table in (file.read(), file.read_as([Input(name) for name in stored])):
        np.testing.assert_array_equal(table, [[1.25, 1.5, 3, 2.5], [np.nan] * 4])
