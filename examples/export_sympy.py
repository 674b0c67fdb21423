"""Take a model into SymPy, and find how the prediction changes with each column."""

import sympy
from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

formula = model.to_sympy()
print(sympy.N(formula, 4))

typical = {sympy.Symbol(name): value for name, value in X.median().items()}
for symbol in sorted(formula.free_symbols & set(typical), key=str):
    change = formula.subs({**typical, symbol: typical[symbol] + 1}) - formula.subs(typical)
    print(f"One unit more of {symbol}: {sympy.N(change, 3)}")
