# Neither port has authentication, and the gRPC one can make the server load any graph.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: translator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: translator
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              translator-client: "true"
      ports:
        - port: grpc
        - port: http
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: http
