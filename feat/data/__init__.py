"""Tables, and the typed inputs that formulas read from them."""
