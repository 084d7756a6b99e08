"""One reader per family of two-language formats."""
