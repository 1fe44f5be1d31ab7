apiVersion: 1
providers:
  - name: rl-platform
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
