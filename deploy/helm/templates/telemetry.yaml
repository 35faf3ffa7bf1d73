{{- $name := include "fermata.name" . }}
{{- if .Values.telemetry.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
    {{- with .Values.telemetry.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # The peer Service also lists a paused member, which is the one to see.
  selector:
    matchLabels:
      {{- include "fermata.selector" . | nindent 6 }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [peers, gateway] }
  endpoints:
    - port: api
      scheme: https
      authorization:
        credentials: { name: {{ include "fermata.tokensSecret" . }}, key: metrics }
      tlsConfig:
        serverName: {{ $name }}.{{ include "fermata.domain" . }}
        ca: { secret: { name: {{ include "fermata.tlsSecret" . }}, key: ca.crt } }
      relabelings: [{ targetLabel: job, replacement: {{ $name }} }]
{{- end }}
{{- if .Values.telemetry.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
    {{- with .Values.telemetry.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.telemetry.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
    {{- with .Values.telemetry.labels }}{{ toYaml . | nindent 4 }}{{ end }}
    grafana_dashboard: "1"
data:
  fermata.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
