"""Write a model as a Python module that needs only NumPy, and run it."""

import runpy
from pathlib import Path

from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

Path("diabetes_model.py").write_text(model.to_python(), encoding="utf-8")
exported = runpy.run_path("diabetes_model.py")
print("Exported:", exported["predict"](X.head(3)))
print("Fitted:  ", model.predict(X.head(3)))
