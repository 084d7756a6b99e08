apiVersion: apps/v1
kind: Deployment
metadata:
  name: translator
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: translator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: translator
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/arch: amd64 # the stock image has no other
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 35
      containers:
        - name: translator
          image: translator-serving
          # TensorFlow would size its pools by the node's cores, not by the request below.
          args:
            - --tensorflow_intra_op_parallelism=2
            - --tensorflow_inter_op_parallelism=2
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
          startupProbe:
            exec:
              command: [model-available]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            exec:
              command: [model-available]
            periodSeconds: 5
            timeoutSeconds: 5
          # Not the model's state: a restart would cure neither overload nor a missing version.
          livenessProbe:
            tcpSocket:
              port: grpc
            periodSeconds: 10
          lifecycle:
            preStop:
              # TF Serving does not drain, so it runs on while its requests end and no more come.
              exec:
                command: [sleep, "30"]
          resources:
            requests:
              cpu: "2"
              memory: 4Gi # two versions are loaded during a swap
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: home
              mountPath: /models/translator
              subPath: serving
              readOnly: true
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: home
          persistentVolumeClaim:
            claimName: translator # holds the model's directory, with serving/<version>/ in it
            readOnly: true
        - name: scratch
          emptyDir:
            sizeLimit: 100Mi
