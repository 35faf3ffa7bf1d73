{{- if and .Values.files.shared (not .Values.files.existingClaim) }}
{{- $name := include "fermata.name" . }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-files
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteMany]
  {{- with .Values.files.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources: { requests: { storage: {{ .Values.files.size | quote }} } }
{{- end }}
