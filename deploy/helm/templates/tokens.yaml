{{- if not .Values.tokens.existingSecret }}
{{- $name := include "fermata.name" . }}
{{- $kept := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (printf "%s-tokens" $name)) }}
{{- $users := mergeOverwrite (deepCopy .Values.tokens.users) (dict "admin" (dict "roles" (list "admin")) "metrics" (dict "roles" (list "monitor"))) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tokens
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
data:
  {{- range $user, $entry := $users }}
  {{- $_ := set $entry "token" (get $kept $user | b64dec | default (randAlphaNum 40)) }}
  {{ $user | quote }}: {{ $entry.token | b64enc }}
  {{- end }}
  tokens.yaml: {{ toYaml $users | b64enc }}
{{- end }}
