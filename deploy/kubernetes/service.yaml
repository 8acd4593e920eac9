apiVersion: v1
kind: Service
metadata:
  name: querypick
  labels:
    app.kubernetes.io/name: querypick
spec:
  # Headless, so that a client sees every pod. One cluster address would pin all its calls to one of them.
  clusterIP: None
  selector:
    app.kubernetes.io/name: querypick
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 50080, targetPort: http}
