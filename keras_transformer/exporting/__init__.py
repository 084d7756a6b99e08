"""Writing a model as a SavedModel, and reading it back."""
