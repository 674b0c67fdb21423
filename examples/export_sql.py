"""Score a table and make its features inside a database."""

import sqlite3
from contextlib import closing

import pandas as pd
from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

query = model.to_sql("patients", "sqlite")  # or "duckdb", "postgres"
print(query)
with closing(sqlite3.connect(":memory:")) as connection:
    X.to_sql("patients", connection, index=False)
    print(pd.read_sql(query, connection).head(3))
print("Fitted:", model.predict(X.head(3)))
