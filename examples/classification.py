"""Tell three species of penguin apart, from a table with text columns and gaps."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from feat import FeatClassifier

X = pd.read_csv(Path(__file__).parent / "data" / "penguins.csv").drop(columns="year")
y = X.pop("species")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = FeatClassifier(max_time=3, random_state=0).fit(X_train, y_train)

print(model.get_model())
print(f"\nTest accuracy: {model.score(X_test, y_test):.3f}\n")
print(pd.DataFrame(model.predict_proba(X_test.head()), columns=model.classes_).round(3))
