{{- /* Listing the applications needs TLS, a token and a quorum in every partition. */}}
{{- $name := include "fermata.name" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "fermata.pod" . | nindent 2 }}
  containers:
    {{- include "fermata.command" (list . "apps" (list "apps")) | nindent 4 }}
  volumes:
    {{- include "fermata.commandVolumes" . | nindent 4 }}
    - { name: applications, emptyDir: {} }
