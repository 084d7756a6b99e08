apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: translator
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: translator
