apiVersion: v2
name: ibvigil
description: Prometheus exporter and alerting agent for InfiniBand
version: 0.1.0
appVersion: 0.1.0
keywords: [infiniband, opensm, prometheus]
