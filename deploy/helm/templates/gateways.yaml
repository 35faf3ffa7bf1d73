{{- if .Values.gateways.replicaCount }}
{{- $name := include "fermata.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-gateway
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.gateways.replicaCount }}
  selector:
    matchLabels:
      {{- include "fermata.selector" . | nindent 6 }}
      app.kubernetes.io/component: gateway
  template: {{- include "fermata.node" (list . "gateway") | nindent 4 }}
---
{{ include "fermata.service" (list . "gateway" "-gateway") }}
{{- end }}
