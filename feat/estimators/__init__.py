"""The scikit-learn layer: it checks what it is given, calls the engine, and keeps the result."""
