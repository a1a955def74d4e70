apiVersion: v1
kind: Service
metadata:
  name: {{ include "stallwatch.name" . }}
  labels:
    {{- include "stallwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "stallwatch.selector" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    - { name: http, port: 7447, targetPort: http, appProtocol: http }
    # The same port of the pod. A mesh or an ingress must be told which protocol to speak.
    - { name: grpc-otlp, port: 4317, targetPort: http, appProtocol: kubernetes.io/h2c }
---
# Lists every pod for Prometheus, also one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "stallwatch.name" . }}-metrics
  labels:
    {{- include "stallwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "stallwatch.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 7447, targetPort: http }
