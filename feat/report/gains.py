"""The report on features for another model."""

import os
from collections.abc import Sequence

from feat.atomic import replacing
from feat.model.fitted import Result
from feat.model.gains import describe_gains, verdict
from feat.program.text import input_name
from feat.report import mathml
from feat.report.page import STOP_REASONS, template, treatment


def write_gains(
    path: str | os.PathLike[str], result: Result, notes: Sequence[str], settings: str, tested: str = ""
) -> None:
    """`tested` is a sentence on any test rows, and `settings` is the text that repeats the run."""
    model = result.model
    page = template("gains.html").render(
        model=model,
        result=result,
        verdict=verdict(model),
        tested=tested,
        features=[
            (name, mathml.feature(each.expression, model.inputs), each.gain or 0.0)
            for name, each in zip(model.names, model.features, strict=True)
        ],
        exact=describe_gains(model, (), guards=True),
        stop_reason=STOP_REASONS.get(result.stop_reason, result.stop_reason),
        inputs=[(input_name(model.inputs[i]), treatment(model.inputs[i])) for i in model.used],
        notes=notes,
        settings=settings,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
