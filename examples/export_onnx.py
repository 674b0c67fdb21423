"""Write a model as ONNX, and run it. It needs `pip install ".[onnx]" onnxruntime`."""

import onnx
import onnxruntime
from sklearn.datasets import load_diabetes

import feat

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = feat.FeatRegressor(gens=10, random_state=0).fit(X, y)

onnx.save(model.to_onnx(), "diabetes.onnx")
session = onnxruntime.InferenceSession("diabetes.onnx")
rows = {given.name: X[[given.name]].head(3).to_numpy(float) for given in session.get_inputs()}
print("Exported:", session.run(["prediction"], rows)[0].ravel())
print("Fitted:  ", model.predict(X.head(3)))
