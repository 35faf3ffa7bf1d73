{{- /* The members would refuse these too, but only once they run. */}}
{{- if and (gt (int .Values.replicaCount) 1) (not .Values.files.shared) (not .Values.files.existingClaim) }}
{{- range $application, $it := .Values.applications }}
{{- range $path, $text := $it.files }}
{{- $ports := get (fromYaml $text) "ports" }}
{{- if and (regexMatch `\.ya?ml$` $path) (kindIs "map" $ports) }}
{{- range $name, $port := $ports }}
{{- if kindIs "map" $port }}
{{- range list $port $port.backup }}
{{- if and (kindIs "map" .) (eq (toString .send) "file") }}
{{- fail (printf "port %s of %s sends files, which would be scattered over the pods; set files.shared=true (it needs ReadWriteMany storage) or files.existingClaim" $name $application) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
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
