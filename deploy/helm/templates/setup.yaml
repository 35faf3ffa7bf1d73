{{- /* Makes every pod a member, and deploys the applications. Each step is safe to repeat. */}}
{{- $name := include "fermata.name" . }}
{{- $files := dict }}
{{- $items := list }}
{{- range $application, $it := .Values.applications }}
{{- range $path, $text := $it.files }}
{{- $key := printf "file-%d" (len $items) }}
{{- $_ := set $files $key $text }}
{{- $items = append $items (dict "key" $key "path" (printf "%s/%s" $application $path)) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-applications
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
data: {{ toJson $files }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-setup
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    spec:
      restartPolicy: OnFailure
      {{- include "fermata.pod" . | nindent 6 }}
      initContainers:
        {{- range until (int .Values.replicaCount) }}
        {{- include "fermata.command" (list $ (printf "add-%d" .) (list "cluster" "add" (include "fermata.member" (list $ .)))) | nindent 8 }}
        {{- end }}
        {{- range $index, $application := keys (.Values.applications | default dict) | sortAlpha }}
        {{- $arguments := list "deploy" (printf "/applications/%s" $application) }}
        {{- with (get $.Values.applications $application).env }}
        {{- $arguments = append $arguments (printf "--env=%s" .) }}
        {{- end }}
        {{- range $setting, $value := (get $.Values.applications $application).settings }}
        {{- $arguments = append $arguments (printf "--set=%s=%s" $setting (include "fermata.scalar" $value | replace "$" "$$")) }}
        {{- end }}
        {{- range (get $.Values.applications $application).unset }}
        {{- $arguments = append $arguments (printf "--unset=%s" .) }}
        {{- end }}
        {{- include "fermata.command" (list $ (printf "deploy-%d" $index) $arguments) | nindent 8 }}
        {{- end }}
      containers:
        {{- include "fermata.command" (list . "apps" (list "apps")) | nindent 8 }}
      volumes:
        {{- include "fermata.commandVolumes" . | nindent 8 }}
        - name: applications
          configMap: { name: {{ $name }}-applications, items: {{ toJson $items }} }
