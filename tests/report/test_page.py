import base64
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from feat.inference.families import Family
from feat.model.fitted import Link, Result
from feat.program.expression import column, effect
from feat.program.parse import parse
from feat.report.evidence import on_new_rows
from feat.report.page import render
from feat.report.rows import Rows
from tests.programs import INPUTS, every_node, every_table, model_of, random_columns

HOSTILE = '</math><u id="x">$\\frac{a$ {{ 7*7 }} größe 重さ\x1b'
IMAGES = 3 + 2 + 2  # the numeric columns, the fit and the search
HISTORY = tuple({"generation": g, "seconds": g / 10, "loss": 1 / g, "nodes": 9} for g in range(1, 30))
MEASURE = """<!doctype html><meta charset="utf-8">{frames}<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {{
  const page = frame.contentDocument, fraction = page.querySelector("mfrac");
  const [above, below] = [...fraction.children].map(part => part.getBoundingClientRect());
  return {{
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    drawn: [...page.images].filter(image => image.naturalWidth > 0).length,
    typeset: above.bottom <= below.top,
    injected: page.querySelectorAll("u").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
  }};
}}));</script>"""

CUT_OFF = """<!doctype html><meta charset="utf-8">{frames}<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame =>
  ["#formula *", "#terms *"].map(part => [...frame.contentDocument.querySelectorAll(part)].some(
    box => box.tagName == "DIV" && box.scrollWidth > box.clientWidth))));</script>"""


def page_of(model, y, baselines=False):
    columns = random_columns(np.random.default_rng(0), len(y))
    rows = Rows(columns, y, np.ones(len(y)))
    evidence = on_new_rows(model, Family.of(model.link, {}), rows, rows if baselines else None, "test")
    return render(Result((model,), 0, HISTORY, "gens", "cpu"), evidence, [HOSTILE], HOSTILE)


@pytest.fixture(scope="module")
def large():
    """A classifier with every node, and markup wherever a user's text can go."""
    inputs = [replace(item, column=HOSTILE + item.column) for item in INPUTS]
    inputs[-1] = replace(inputs[-1], levels=(HOSTILE, "b", "c"))
    features = [*every_node(np.random.default_rng(0), 1), parse("1/x0", INPUTS)]
    coef = np.random.default_rng(0).normal(size=(3, len(features)))
    model = model_of(features, coef, 0, inputs, Link.SOFTMAX, (HOSTILE,), (HOSTILE, "_b", "c"), (-3, 3))
    return model, page_of(model, np.arange(80) % 4 - 1)


def test_every_number_has_a_plot_and_users_text_stays_text(large):
    _, page = large
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    assert len(images) == page.count("<img") == IMAGES
    assert all(ElementTree.fromstring(base64.b64decode(image)).tag.endswith("svg") for image in images)
    assert "<u " not in page and "{{ 7*7 }}" in page and "<script" not in page and "http:" not in page
    assert all(part in page for part in ["ROC curve", "Calibration", "Confusion matrix", "(any other)"])


def test_a_constant_model_says_that_it_has_learned_nothing():
    page = page_of(model_of([column(0)], [0]), np.arange(30.0)[:, None], baselines=True)
    assert "A constant" in page and "no better than a constant" in page and "The terms" not in page
    assert all(
        part in page for part in ["Predicted against actual", "Residuals", "Boosting beats the formula"]
    )


def test_an_effect_comes_with_its_table():
    page = page_of(model_of([column(0), effect(4, [0.25, -1.5, 0])]), np.arange(30.0)[:, None])
    assert tables_in(page) == [["town", "number"], ["Ayr", "0.25"], ["Bath", "-1.5"], ["Cork", "0"]]


def tables_in(page):
    """The cells of each row under the formula."""
    rows = re.findall("<tr>(.*?)</tr>", page.partition("</section>")[0])
    return [list(map(html.unescape, re.findall("<t[hd][^>]*>(.*?)</t", row))) for row in rows]


def test_a_curve_is_drawn_and_a_cross_table_is_a_grid():
    line, _, cross, *_ = every_table()
    page = page_of(model_of([line, cross]), np.arange(30.0)[:, None])
    rows = tables_in(page)
    assert 'alt="curve(x0)"' in page and ["1.3", "0.7"] in rows
    assert ["town ↓ x0 →", "< 0", "[0, 1)", ">= 1"] in rows
    assert ["Bath", *(f"{value:g}" for value in cross.table[3:6])] in rows


def test_a_long_table_shows_its_ends():
    inputs = [*INPUTS[:4], replace(INPUTS[4], levels=tuple(f"t{k}" for k in range(5000)))]
    page = page_of(model_of([effect(4, range(5000))], inputs=inputs), np.arange(30.0)[:, None], True)
    assert [row[0] for row in tables_in(page)[1::15]] == ["t4999", "t0"] and "t2500" not in page
    assert "ends of 5,000" in page and "4,984 levels between" in page


def measured(page, script, tmp_path):
    """What the script finds in the page, in a wide frame and a narrow one."""
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for width in (1300, 360)
    )
    (tmp_path / "frames.html").write_text(script.format(frames=frames), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and not os.geteuid()
    )
    arguments = [*(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run(
        [chromium, *arguments, (tmp_path / "frames.html").as_uri()],
        capture_output=True,
        check=True,
        timeout=120,
    ).stdout.decode()
    return json.loads(re.search(r'<pre id="found">(.*?)</pre>', dom)[1])


def test_a_long_term_wraps_and_an_odd_name_has_no_backticks(tmp_path):
    inputs = [replace(item, column=f"blast furnace {item.column}") for item in INPUTS]
    a, b, c = (f"`{item.column}`" for item in inputs[:3])
    total = f"({a} + 2.5*{b}*{c} - 13*{c} + 0.4*{a}*{b})"
    terms = [f"max(0, {a} - 1)*tanh{total}*({b} < 2)", f"{total}/sqrt{total}", f"{total}**2"]
    model = model_of([parse(term, inputs) for term in terms], inputs=inputs, targets=("sale price",))
    page = page_of(model, np.arange(30.0)[:, None])
    assert "`" not in page
    (wide_formula, wide_terms), (narrow_formula, _) = measured(page, CUT_OFF, tmp_path)
    assert not (wide_formula or wide_terms or narrow_formula)


def test_the_page_in_chromium_wide_and_narrow(large, tmp_path):
    found = measured(large[1], MEASURE, tmp_path)
    sound = {
        "overflows": False,
        "drawn": IMAGES,
        "typeset": True,
        "injected": 0,
        "fetched": 0,
    }
    assert found == [sound, sound]
