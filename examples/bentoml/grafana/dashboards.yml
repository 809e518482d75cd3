apiVersion: 1

providers:
  - name: model-sidecar
    folder: Model servers
    type: file
    options:
      path: /etc/grafana/dashboards
