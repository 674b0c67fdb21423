"""Write a model as a page for `pdflatex diabetes.tex`."""

from pathlib import Path

from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

page = [
    r"\documentclass{article}",
    r"\usepackage{amsmath}",
    r"\begin{document}",
    rf"\noindent $\hat y = {model.to_latex()}$",  # inline math breaks across lines
    r"\end{document}",
]
Path("diabetes.tex").write_text("\n".join(page), encoding="utf-8")
print(model.to_latex())
