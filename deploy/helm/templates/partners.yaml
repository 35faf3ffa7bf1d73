{{- if .Values.partners.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "fermata.name" . }}-partners
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
    app.kubernetes.io/component: partners
  annotations: {{ toJson .Values.partners.annotations }}
spec:
  type: {{ .Values.partners.type }}
  selector:
    {{- include "fermata.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ if .Values.gateways.replicaCount }}gateway{{ else }}member{{ end }}
  ports:
    - { name: partners, port: {{ .Values.partners.port }}, targetPort: partners }
{{- end }}
