"""Text handling inside the exported graph: checks, sentence splitting, protected spans."""
