"""Find a formula for the strength of concrete, and test it on rows that it has not seen."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from feat import FeatRegressor

X = pd.read_csv(Path(__file__).parent / "data" / "concrete.csv")
y = X.pop("compressive_strength")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = FeatRegressor(max_time=5, random_state=0).fit(X_train, y_train)

print(model.get_model())
print(f"\nTest R2: {model.score(X_test, y_test):.3f}")
print("\nThe most accurate model at each size:")
print(model.archive_[["nodes", "loss", "chosen"]].to_string())
