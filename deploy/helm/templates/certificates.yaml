{{- /* Clients and peers have an authority each, so that a client's certificate makes no peer. */}}
{{- $name := include "fermata.name" . }}
{{- $domain := include "fermata.domain" . }}
{{- $names := concat (list "localhost") .Values.tls.names }}
{{- range list $name (printf "%s-gateway" $name) (printf "%s-partners" $name) }}
{{- $short := printf "%s.%s" . $.Release.Namespace }}
{{- $names = concat $names (list . $short (printf "%s.svc" $short) (printf "%s.%s" . $domain)) }}
{{- end }}
{{- $pods := printf "*.%s-peers.%s" $name $domain }}
{{- $wanted := dict }}
{{- if not .Values.tls.existingSecret }}{{ $_ := set $wanted "tls" (append $names $pods) }}{{ end }}
{{- if not .Values.tls.existingPeerSecret }}{{ $_ := set $wanted "peer-tls" (list $pods) }}{{ end }}
{{- range $suffix, $hosts := $wanted }}
{{- $secret := printf "%s-%s" $name $suffix }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace $secret }}
{{- $data := dig "data" dict $kept }}
{{- $terms := printf "%s for %v days" (join "," $hosts) $.Values.tls.days }}
{{- if ne (dig "metadata" "annotations" "fermata/terms" "" $kept) $terms }}
{{- $authority := genCA (printf "%s authority" $secret) 36500 }}
{{- if hasKey $data "ca.key" }}{{ $authority = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}{{ end }}
{{- $certificate := genSignedCert $secret (list "127.0.0.1") $hosts (int $.Values.tls.days) $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "ca.key" (b64enc $authority.Key) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $secret }}
  labels: {{- include "fermata.labels" $ | nindent 4 }}
  # When these change, the same authority issues a new certificate.
  annotations: { fermata/terms: {{ quote $terms }} }
data: {{- toYaml $data | nindent 2 }}
{{- end }}
