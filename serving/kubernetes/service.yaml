apiVersion: v1
kind: Service
metadata:
  name: translator
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: translator
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
    - name: http
      port: 8501
      targetPort: http
