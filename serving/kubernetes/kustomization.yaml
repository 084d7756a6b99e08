apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - network-policy.yaml
  - disruption-budget.yaml
images:
  # Set newName to where you pushed the image built from serving/Dockerfile.
  - name: translator-serving
    newName: translator-serving
    newTag: "0.1.0"
