{{- define "fermata.name" -}}
{{- ternary .Release.Name (printf "%s-fermata" .Release.Name) (contains "fermata" .Release.Name) | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "fermata.selector" -}}
app.kubernetes.io/name: fermata
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fermata.labels" -}}
{{ include "fermata.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "fermata.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* NAME=HOST:PORT of one member. It takes (list $ ordinal). */}}
{{- define "fermata.member" -}}
{{- $name := include "fermata.name" (first .) -}}
{{ $name }}-{{ last . }}={{ $name }}-{{ last . }}.{{ $name }}-peers.{{ include "fermata.domain" (first .) }}:7701
{{- end }}

{{- define "fermata.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "fermata.name" .)) }}
{{- end }}

{{- define "fermata.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "fermata.name" .)) }}
{{- end }}

{{- define "fermata.peerSecret" -}}
{{ .Values.tls.existingPeerSecret | default (printf "%s-peer-tls" (include "fermata.name" .)) }}
{{- end }}

{{/* Helm reads every number as a float, and would write a large one with an exponent. */}}
{{- define "fermata.scalar" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}
