"""The manual's code and the examples run, and its reference matches the code."""

import inspect
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import feat
from feat.cli import main
from feat.estimators import base, improving
from feat.program.nodes import NODES
from feat.search.rules import make_rules
from feat.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ESTIMATORS = [feat.FeatRegressor, feat.FeatClassifier, feat.FeatSurvival, feat.FeatTransformer]
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
MOST_GENS = 10


def blocks(page, language):
    """Each is padded, so that its lines have their numbers in the page."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def first_cells(text):
    """The names in the first column of the tables."""
    return set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))))


@pytest.fixture
def small_fits(tmp_path, monkeypatch):
    """A folder with the examples' data, in which every search is cut short."""
    check_settings = base.check_settings

    def cut_short(params):
        settings = check_settings(params)
        gens = min(settings.gens or 3, MOST_GENS)
        return replace(settings, gens=gens, max_time=None, pop_size=32, threads=1)

    for module in base, improving:
        monkeypatch.setattr(module, "check_settings", cut_short)
    shutil.copytree(ROOT / "examples/data", tmp_path / "examples/data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.name)
def test_a_pages_python_runs(page, small_fits):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    assert names.keys() > {"__builtins__"}


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "output")], ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(page, capsys):
    """Where that is the same on every machine, which the fence `output` marks."""
    outputs, names = blocks(page, "output"), {}
    last = max(len(block) - len(block.lstrip("\n")) for block in outputs)
    for block in blocks(page, "python"):
        if block.count("\n") <= last:
            exec(compile(block, page, "exec"), names)
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    for line in filter(None, "".join(outputs).splitlines()):
        assert line.split() in printed


def test_the_tutorials_commands_run(small_fits):
    for line in filter(None, "".join(blocks(ROOT / "docs/tutorial.md", "sh")).splitlines()):
        assert main(shlex.split(line, comments=True)[1:]) == 0, line
    assert all(
        Path(name).exists() for name in ("runs/concrete/report.html", "predictions.csv", "strength.py")
    )


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, small_fits, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.strip()
    if copy := re.search(r"^(?:Exported|Loaded): +(.*)\nFitted: +(.*)", printed, re.MULTILINE):
        assert copy[1] == copy[2]
    if score := re.search(r"^(?:Test \w+|AUC on .*): (\S+)", printed, re.MULTILINE):
        assert float(score[1]) > {"classification.py": 0.85}.get(script.name, 0.6)


def test_the_reference_has_every_parameter_with_its_default():
    listed = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", API.partition("## Parameters")[2], re.MULTILINE)
    defaults = feat.FeatRegressor().get_params() | feat.FeatClassifier().get_params()
    defaults |= feat.FeatSurvival().get_params()
    shown = {name: repr(value).replace("'", '"') for name, value in defaults.items()}
    assert {name: value for name, value in listed if not name.endswith("_")} == shown


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_reference_and_the_docstrings_have_every_public_name(estimator):
    y = np.arange(20) // 10
    y = np.rec.fromarrays([y > 0, y]) if estimator is feat.FeatSurvival else y
    model = estimator(gens=1, pop_size=32, n_jobs=1).fit({"a": np.arange(20.0)}, y)
    models = [model]
    if estimator is feat.FeatRegressor:  # only a form has constants
        models.append(estimator(form="k*a", constants=["k"]).fit({"a": np.arange(20.0)}, y))
    hidden = re.compile(r"_|set_\w+_request|get_metadata_routing")
    public = {name for each in models for name in dir(each) if not hidden.match(name) and hasattr(each, name)}
    assert public | set(feat.__all__) <= first_cells(API)
    documented = set(re.findall(r"^(\w+) : ", inspect.getdoc(estimator), re.MULTILINE))
    assert {name for name in public if name.endswith("_")} | model.get_params().keys() == documented


@pytest.mark.parametrize("on_gpu", [False, True])
def test_the_reference_has_the_engines_defaults(on_gpu):
    rules = make_rules(Settings(), on_gpu)
    table, _, functions = API.partition("| Left at `None`")[2].partition("The default functions are")
    limits = rules.limits.features, rules.limits.depth, rules.limits.size
    rows = (
        *zip([*limits, rules.gens, rules.max_stall, rules.pop_size]),
        (rules.whole_batch, rules.block_batch),
    )
    shown = [line.split("|")[2 + on_gpu].strip() for line in table.strip().splitlines()[2:]]
    assert shown == [", ".join(f"{number:,}" for number in row) for row in rows]
    assert set(re.findall(r"`(\w+)`", functions.partition(".")[0])) == {
        NODES[op].name for op in rules.functions
    }


def test_the_notation_has_every_node():
    notation = (ROOT / "docs/formulas.md").read_text(encoding="utf-8")
    assert {node.name for node in NODES if node.inputs} <= set(re.findall(r"\w+", notation))


def test_every_package_is_installed():
    listed = re.findall(r'^    "(feat[.\w]*)",$', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("feat/**/*.py")}
    assert set(listed) == found | {"feat.kernels"}
