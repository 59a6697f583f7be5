"""Request immunohistochemistry for ambiguous H&E slides."""
