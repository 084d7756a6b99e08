#!/bin/bash
# Lints the Dockerfiles, the compose file, the Kubernetes manifests and the workflows.
# It needs no Docker engine and no cluster; docs/serving.md says how to install the linters.
set -euo pipefail
cd "$(dirname "$0")/.."

dockerfile-utils lint Dockerfile
dockerfile-utils lint serving/Dockerfile
MODEL_BASE=/models docker-compose --file serving/compose.yaml config --quiet
kubectl kustomize serving/kubernetes | kubernetes-validate --strict --kubernetes-version 1.33 -
shellcheck serving/model-available scripts/lint_deployment.sh
actionlint
