"""Files as people save them."""

import contextlib
import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import fastgd
from fastgd.tables import delimited, spelling
from tests.samples import houses, least_squares

FRAME = houses()
CLEAN = FRAME.to_csv(index=False)


def csv_of(frame=FRAME, **options):
    return frame.to_csv(**{"index": False} | options)


def with_line(number, text, lines=CLEAN):
    lines = lines.split("\n")
    return "\n".join([*lines[: number - 1], text, *lines[number - 1 :]])


@pytest.fixture(params=["one block", "many blocks"])
def saved(request, tmp_path, monkeypatch):
    if request.param == "many blocks":
        blocks = delimited.TextFile.blocks

        def small(file, size=None, quoted=False):
            return blocks(file, 700 if size else 10**6, quoted)

        monkeypatch.setattr(delimited.TextFile, "blocks", small)

    def saved(text, encoding="utf-8", name="train.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return saved


FORMS = {
    "clean": CLEAN,
    "tabs": csv_of(sep="\t"),
    "bars": csv_of(sep="|"),
    "spaces": csv_of(sep=" ", na_rep="?").replace("0 ", "0   "),
    "decimal commas": csv_of(sep=";", decimal=","),
    "decimal commas, no header": csv_of(sep=";", decimal=",", header=False),
    "quoted decimal commas": csv_of(decimal=","),
    "no header": csv_of(header=False),
    "all quoted": csv_of(quoting=csv.QUOTE_ALL),
    "space after commas": CLEAN.replace(",", ", "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "title": "Houses sold, 2020\n\n" + CLEAN,
    "padded title": "Houses,,,,,,\nRows,80,,,,,\n,,,,,,\n" + CLEAN,
    "title, no header": "|1x3 Cross validator\n" + csv_of(header=False),
    "NumPy's header": "# " + CLEAN,
    "sep line": "sep=;\n" + csv_of(sep=";"),
    "empty rows": with_line(9, "", with_line(30, ",,,,,,")) + ",,,,,,\n\n",
    "empty columns": "\n".join(f",{line},," for line in CLEAN.splitlines()),
    "row numbers": csv_of(index=True),
    "R's row names": csv_of(index=True, index_label=False),
    "day first": csv_of(date_format="%d/%m/%Y"),
    "month first": csv_of(date_format="%m/%d/%y"),
    "money": csv_of(FRAME.assign(price=[f"${p:,.2f}".replace("$-", "-$") for p in FRAME.price])),
    "line breaks in cells": csv_of(FRAME.assign(id=FRAME.id + '\n"x",y')),
    "stray quote": CLEAN.replace("H00007", 'H7"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(saved, form):
    path = saved(FORMS[form])
    model = fastgd.fit(path, -1)
    assert model.schema.rows == 80
    predictions = model.predict(path)
    if form == "empty rows":  # a row of bare commas keeps its place
        predictions = np.delete(predictions, 28)
    assert_allclose(predictions, least_squares(FRAME))


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", ["Köln", "São Paulo", "Orléans"]),
        ("utf-16", ["Köln", "北京", "Москва"]),
        ("gbk", ["北京", "上海", "广州"]),
        ("big5", ["台北", "高雄", "臺中"]),
        ("cp932", ["東京", "おおさか", "京都"]),
    ],
)
def test_encodings(saved, encoding, cities):
    frame = FRAME.assign(
        city=FRAME.city.map(dict(zip(sorted(set(FRAME.city)), cities, strict=True)))
    )
    model = fastgd.fit(saved(csv_of(frame), encoding), "price")
    assert model.schema.used[2].levels == sorted(cities)
    assert_allclose(model.predict(frame), least_squares(FRAME))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.csv.bz2", "a.xz", "a.parquet", "a.xlsx"])
def test_other_containers(tmp_path, name):
    path = tmp_path / name
    if name == "a.xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="Read me")
            FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    else:
        (FRAME.to_parquet if name == "a.parquet" else FRAME.to_csv)(path, index=False)
    assert_allclose(fastgd.fit(path, "price").predict(path), least_squares(FRAME))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=name):
        fastgd.fit(path, "price")


def test_many_files(tmp_path):
    FRAME[:30].to_csv(tmp_path / "a.csv", index=False)
    FRAME[:0].to_csv(tmp_path / "b.csv", index=False)
    FRAME.iloc[30:, ::-1].to_csv(tmp_path / "c.csv", index=False, sep=";", decimal=",")
    for source in (tmp_path, tmp_path / "*.csv", sorted(tmp_path.iterdir())):
        assert_allclose(fastgd.fit(source, "price").predict(source), least_squares(FRAME))


def test_rows_to_predict_may_lack_the_header_and_the_target(saved):
    model = fastgd.fit(saved(CLEAN), "price")
    for rows in (1, 9):
        new = saved(csv_of(FRAME.iloc[:rows, :-1], header=False), name="new.csv")
        assert_allclose(model.predict(new), least_squares(FRAME)[:rows])


def test_text_keeps_its_spelling_in_every_block(saved):
    codes = ["x", "y"] * 20 + ["007", "7"] * 5 + ["x", "y"] * 15
    model = fastgd.fit(saved(csv_of(FRAME.assign(city=codes))), "price", text="city")
    assert model.schema.used[2].levels == ["007", "7", "x", "y"]


def test_late_dates_settle_the_order_of_early_ones(saved):
    frame = FRAME.assign(sold=pd.Timestamp("2020-03-01") + pd.to_timedelta(np.arange(80) // 6, "D"))
    model = fastgd.fit(saved(csv_of(frame, date_format="%m/%d/%Y")), "price")
    assert_allclose(model.predict(frame), least_squares(frame))


def test_own_marks_for_gaps_are_remembered(saved):
    path = saved(csv_of(na_rep="-200,0", sep=";", decimal=","))
    assert_allclose(fastgd.fit(path, "price", missing=-200).predict(path), least_squares(FRAME))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(4, "a,1.2.3,1,Lyon,True,2020-01-01,5"), 'line 4, column "area": "1.2.3" is not'),
        (with_line(70, "a,1,1,Lyon,True,2020-01-01,#REF!"), 'line 70, column "price": "#REF!"'),
        (with_line(70, "a,1,1,Lyon,True,2020-13-45,5"), 'line 70, column "sold"'),
        (with_line(70, "a,x,1,Lyon,True,,5", with_line(3, '"a\nb",1,1,Lyon,True,,5')), "line 70,"),
        (with_line(50, "a,1,1"), "line 50: it has 3 cells"),
        (with_line(50, "a,1,1,Lyon,True,2020-01-01,5,6"), "line 50: it has 8 cells"),
        (with_line(2, "a,1,1,Lyon,True,2020-01-01,5,6"), "line 2: it has 8 cells"),
        (with_line(75, '"a,1,1,Lyon,True,2020-01-01,5'), "line 75: a quote"),
        (CLEAN + "Total,9000,50,,,,70000\n", "line 82.*totals"),
        (CLEAN.replace("rooms", "area "), 'two columns named "area"'),
        ("a;price\n1,234;5\n2,345;6\n", "decimal"),
        ("1.5,x,3\n2.5,1,4\n3.5,2,4\n4.5,7,1\n", "no header"),
        ("a,price\n" + "".join(f"{i % 3},{i},7\n" for i in range(9)), "header names 2"),
        ("a,price\n" + "".join(f"{i},{2 * i}\n" for i in range(9)) + "36,72\n", "totals"),
        ("a,price\n" + "x,no\ny,yes\n" * 5 + "a,price\nx,no\n", "line 12: it repeats the header"),
        ("a\tprice\n974\t1\n1.011\t2\n1.048\t3\n", "fraction or thousands"),
        ("a,price\n8.4%,1\n6.7,2\n1%,3\n", 'line 3, column "a".*% sign'),
        ("a,price\n", "no rows"),
        ("\n\n", "no rows"),
    ],
)
def test_nothing_is_misread_in_silence(saved, text, message):
    with pytest.raises(ValueError, match=f"train.csv.*{message}"):
        fastgd.fit(saved(text), "price")


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1 234,5", ",", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("(1,234.50)", ".", -1234.5),
        ("−１２e-1", None, -1.2),
        ("12-", None, -12),
        ("12.5%", ".", 0.125),
        ("1,234", None, None),
        ("1,23", ".", None),
        ("(12", ".", None),
        ("1_0", ".", None),
    ],
)
def test_spellings_of_numbers(text, decimal, value):
    assert spelling.number(text, decimal) == value


@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight(saved, random, zero_based):
    X = sparse.csr_array(random.normal(size=(90, 7)) * (random.random((90, 7)) < 0.4))
    y, path = random.integers(3, size=90), saved("")
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="hi", query_id=np.arange(90))
    model, expected = (fastgd.fit(*rows, loss="logistic") for rows in ((path, 0), (X, y)))
    assert_allclose(model.coef, expected.coef, atol=1e-9)
    assert model.predict(path).tolist() == expected.predict(X).tolist()
    beyond = saved("1 2:1 99:5\n0\n", name="new")
    row = np.eye(7)[[2 - (not zero_based)]]
    assert_allclose(model.predict_proba(beyond), expected.predict_proba(np.vstack([row, 0 * row])))
    for word in ("3:x", "3", "-1:2", "3:1:2", "99999999999:1", "3:nan", "3:"):
        with pytest.raises(ValueError, match=f'line 3: "{word}"'):
            fastgd.fit(saved(f"1 1:1 2:1 4:1\n\n0 1:2 {word} 5:1\n"), 0)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 900), st.binary(max_size=3)), min_size=1, max_size=3),
    st.integers(0, 2),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_give_a_model_or_a_message(tmp_path_factory, edits, kind):
    text = bytearray(
        [CLEAN[:900], FORMS["spaces"][:900], "1 1:2.5 3:1\n0 2:1\n-2 1:3 2:4\n" * 9][kind].encode()
    )
    text = text[: text.rindex(b"\n") + 1]
    for place, other in edits:
        text[place % len(text) : place % len(text) + 1] = other
    path = tmp_path_factory.getbasetemp() / "damaged.gz"
    path.write_bytes(gzip.compress(text))
    try:
        model = fastgd.fit(path, -1, l2=1.0)
    except ValueError as error:
        assert "damaged.gz" in str(error) or "loss=" in str(error)
    else:
        with contextlib.suppress(ValueError):
            assert len(model.predict(path)) >= model.schema.rows


@pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
@pytest.mark.parametrize(
    ("name", "target", "keywords", "rows", "objective"),
    [
        ("zhengqi_train.txt", "target", {}, 2888, 0.10732587922398 / 2),
        ("ex1data1.txt", -1, {}, 97, None),
        ("ex1data2.txt", -1, {}, 47, None),
        ("ex2data1.txt", -1, {"loss": "logistic"}, 100, 0.2034977),
        ("winequality-red.csv", "quality", {}, 1599, None),
        ("housing.csv", "median_house_value", {}, 20640, None),
        ("hour.csv", "cnt", {"loss": "poisson", "drop": [0, "casual", "registered"]}, 17379, None),
        ("auto-mpg.data", 0, {}, 398, None),
        ("AirQualityUCI.csv", "C6H6(GT)", {"missing": -200}, 8991, None),
        ("adult.data", -1, {"l2": 1e-4}, 32561, 0.3174489280),
        ("letter-recognition.data", 0, {"l2": 1e-4}, 20000, 0.8377301203),
        ("a9a", -1, {"loss": "logistic", "l2": 1e-4}, 32561, 0.3244130441),
    ],
)
def test_public_files_fit_as_they_are(data, name, target, keywords, rows, objective):
    model = fastgd.fit(data / name, target, **keywords)
    assert (model.status, model.schema.rows) == ("converged", rows)
    assert objective is None or model.objective == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize(
    "header",
    [
        "2010,2015,2020",
        "400,450,500",
        "id,2010,2015",
        "store,2020-01,2020-02",
        "0,1,2",
        "Saved,5,1\na,b,c",
    ],
)
def test_unusual_headers(saved, random, header):
    rows = "".join(f"{a},{b},{c}\n" for a, b, c in random.integers(0, 30, (30, 3)) * [1, 2, 3])
    assert fastgd.fit(saved(f"{header}\n{rows}"), -1).schema.rows == 30


def test_new_files_are_read_as_the_fitted_one_was(saved):
    model = fastgd.fit(saved("area;price\n1.000;1,5\n2.000;2,5\n3.000;3,5\n"), -1)
    for text in ("1.100\n2.100", "1 100\n2 100", "1100,0\n2100,0"):
        assert_allclose(model.predict(saved(f"area\n{text}\nNA\n", name="new")), [1.6, 2.6, 2.5])
    model = fastgd.fit(saved("c,s,y\n" + "red,S,1\nblue,S,2\nred,M,4\n" * 2), -1)
    assert_allclose(model.predict(saved("red,S\nblue,M\n", name="new")), [1, 5])


def test_the_last_column_is_the_last_with_a_name(saved):
    text = "a,y,\n" + "".join(f"{i},{2 * i},{'check' * (i == 3)}\n" for i in range(9))
    assert fastgd.fit(saved(text), -1).schema.named("target") == "y"


def test_stray_quotes_are_noted(saved):
    text = CLEAN.replace("H00003", '"H3').replace("H00006", 'H6"')
    assert "stray quote" in str(fastgd.fit(saved(text), -1).schema)


def test_two_digit_years():
    assert_allclose(
        spelling.dates(["01/01/69", "01/01/68", "01/01/49"], "%d/%m/%y"), [-365, -731, 28855]
    )


def test_a_workbooks_errors(tmp_path):
    for cell in ("#N/A", "#DIV/0!"):
        FRAME.assign(rooms=FRAME.rooms.astype(object).fillna(cell)).to_excel(
            path := tmp_path / "a.xlsx"
        )
        with contextlib.nullcontext() if cell == "#N/A" else pytest.raises(ValueError, match=cell):
            assert_allclose(fastgd.fit(path, "price").predict(FRAME), least_squares(FRAME))


def test_hashed_indices(tmp_path):
    (path := tmp_path / "rows").write_text("1 1:1 999999:1\n0 2:1\n3 1:2 3:1\n")
    fastgd.fit(path, 0, l2=0.1, tol=1e-12).save(tmp_path / "m")
    model = fastgd.load(tmp_path / "m")
    expected = fastgd.fit([[1, 0, 0, 1], [0, 1, 0, 0], [2, 0, 1, 0]], [1, 0, 3], l2=0.1)
    assert model.feature_names[-1] == 999_999 and np.count_nonzero(model.coef) == 4
    assert_allclose(model.coef[[0, 1, 2, -1]], expected.coef, rtol=1e-5)


def test_parquet_partitions_and_index(tmp_path):
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["city"])
    FRAME.set_index("id").to_parquet(tmp_path / "indexed.parquet")
    for name in ("parts", "indexed.parquet"):
        assert_allclose(fastgd.fit(tmp_path / name, -1).predict(FRAME), least_squares(FRAME))


def test_spaces_and_decimal_commas(saved):
    assert_allclose(fastgd.fit(saved("1,5 3,5\n2,5 5,5\n4,5 9,5\n"), -1).coef, [2])
