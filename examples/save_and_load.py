"""Save a model as JSON, and load it with its archive."""

from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

model.save("diabetes.json")
loaded = feat.load("diabetes.json")
print(loaded.archive_)
print("Loaded:", loaded.predict(X.head(3)))
print("Fitted:", model.predict(X.head(3)))
