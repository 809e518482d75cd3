apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: model-sidecar
spec:
  selector:
    matchLabels:
      model-sidecar: watched
  podMetricsEndpoints:
    - port: model-sidecar
      interval: 15s
