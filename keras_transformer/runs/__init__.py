"""A model's home directory: attempts, the quality gate, versions and the report."""
