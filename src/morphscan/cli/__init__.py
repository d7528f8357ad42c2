"""The command line: one module a verb, each importing its work lazily."""
