apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stallwatch.name" . }}
  labels: {{- include "stallwatch.labels" . | nindent 4 }}
data:
  config.toml: {{ include "stallwatch.settings" . | toJson }}
