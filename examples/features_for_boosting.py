"""Features that make boosted trees better at the strength of concrete, and the SQL that computes them."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from feat import FeatTransformer

X = pd.read_csv(Path(__file__).parent / "data/concrete.csv")
y = X.pop("compressive_strength")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
boosting = HistGradientBoostingRegressor(max_leaf_nodes=8, learning_rate=0.2)
features = FeatTransformer(boosting, random_state=0).fit(X_train, y_train)
print(features.get_model(), end="\n\n")

for name, prepared in ("alone", lambda table: table), ("with the features", features.transform):
    predicted = boosting.fit(prepared(X_train), y_train).predict(prepared(X_test))
    print(f"Boosting {name} misses the test rows by {root_mean_squared_error(y_test, predicted):.2f} MPa")
print(features.to_sql("mixes", "duckdb", keep=["cement"]))
