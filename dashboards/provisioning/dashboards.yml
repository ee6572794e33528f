# For /etc/grafana/provisioning/dashboards/.
apiVersion: 1
providers:
  - name: ibvigil
    folder: InfiniBand
    type: file
    options:
      path: /usr/share/ibvigil/dashboards
