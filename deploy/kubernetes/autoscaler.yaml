apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: querypick
  labels:
    app.kubernetes.io/name: querypick
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: querypick}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600  # rounds of labeling come in bursts
