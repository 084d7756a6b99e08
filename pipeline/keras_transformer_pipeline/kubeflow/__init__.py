"""Kubeflow Pipelines 2 and Vertex AI: the spec, and what its containers run."""
