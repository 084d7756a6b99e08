"""The TFX pipeline: `local.run_pipeline` runs it here, `kubeflow.spec.compile_pipeline` elsewhere."""
