"""A package, so that `tests.programs` is ours even where a dependency installs its own `tests`."""
