type: MeshMetric
mesh: default
name: prometheus
spec:
  default:
    applications:
      - {name: app, port: 9090}
    backends:
      - type: Prometheus
        prometheus: {port: 5670, path: /metrics}
