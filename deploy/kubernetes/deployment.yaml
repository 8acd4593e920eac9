apiVersion: apps/v1
kind: Deployment
metadata:
  name: querypick
  labels:
    app.kubernetes.io/name: querypick
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: querypick
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: querypick
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # Otherwise the Service named querypick would set QUERYPICK_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70  # more than the drain's delay and timeout together
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: querypick
      containers:
        - name: querypick
          image: querypick:0.1.0  # replace with the name under which you pushed it
          env:
            - {name: QUERYPICK_HOST, value: 0.0.0.0}
            - {name: QUERYPICK_HTTP_PORT, value: "50080"}
            - {name: QUERYPICK_HEALTH_PORT, value: "50052"}
            - {name: QUERYPICK_METRICS_PORT, value: "9090"}
            - {name: QUERYPICK_TOKEN_FILE, value: /etc/querypick/tokens}
            # A client looks the pods up again only when a connection ends. This lets it find new ones.
            - {name: QUERYPICK_MAX_CONNECTION_AGE, value: "120"}
            # Keep serving while the cluster takes this pod out of its endpoints.
            - {name: QUERYPICK_DRAIN_DELAY, value: "5"}
            - {name: QUERYPICK_DRAIN_TIMEOUT, value: "60"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 50080}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          # The server takes its job slots and its memory budget from the limits.
          resources:
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 8Gi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300  # time to fetch a large sentence model
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 4
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tokens, mountPath: /etc/querypick, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # kubectl create secret generic querypick --from-file=tokens
        - name: tokens
          secret: {secretName: querypick, defaultMode: 0440}
        # A sentence model that is named by its hub name is downloaded here. Large ones take over 2 GiB.
        - name: tmp
          emptyDir: {sizeLimit: 8Gi}
