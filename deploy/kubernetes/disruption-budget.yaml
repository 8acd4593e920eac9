apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: querypick
  labels:
    app.kubernetes.io/name: querypick
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: querypick
