"""The TFX pipeline, run locally or compiled for Kubeflow."""
