"""The measure of unfairness, and models that lower it."""
