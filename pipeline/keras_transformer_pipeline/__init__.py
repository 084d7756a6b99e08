"""The TFX pipeline: `local` runs it on this machine, `kubeflow` on a cluster."""
