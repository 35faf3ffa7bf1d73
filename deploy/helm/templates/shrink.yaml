{{- /* Members give up their data before their pods go. Any other upgrade must work without a quorum. */}}
{{- $name := include "fermata.name" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- if or (not $running) (gt (int (dig "spec" "replicas" 0 $running)) (int .Values.replicaCount)) }}
{{- $kept := list }}
{{- range until (int .Values.replicaCount) }}{{ $kept = append $kept (printf "%s-%d" $name .) }}{{ end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-shrink
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    spec:
      restartPolicy: OnFailure
      {{- include "fermata.pod" . | nindent 6 }}
      containers:
        {{- include "fermata.command" (list . "remove" (list "cluster" "remove" "--except" (join "," $kept))) | nindent 8 }}
      volumes:
        {{- include "fermata.commandVolumes" . | nindent 8 }}
        - { name: applications, emptyDir: {} }
{{- end }}
