{{- $name := include "fermata.name" . }}
{{- $status := dig "status" dict (lookup "apps/v1" "StatefulSet" .Release.Namespace $name) }}
{{- if and .Release.IsUpgrade (not .Values.upgradeWhileUnready) (lt (int $status.readyReplicas) (int $status.replicas)) }}
{{- fail "a member is not ready, so replacing another could cost the quorum; wait, or set upgradeWhileUnready=true" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  serviceName: {{ $name }}-peers
  # No pod is ready without a quorum, so none may wait for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "fermata.selector" . | nindent 6 }}
      app.kubernetes.io/component: member
  template: {{- include "fermata.node" (list . "member") | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources: { requests: { storage: {{ .Values.persistence.size | quote }} } }
---
{{ include "fermata.service" (list . "member" "") }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  # Members have to find each other before any can be ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "fermata.selector" . | nindent 4 }}
    app.kubernetes.io/component: member
  ports:
    - { name: peer, port: 7701, targetPort: peer }
    - { name: api, port: 7700, targetPort: api }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels:
    {{- include "fermata.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "fermata.selector" . | nindent 6 }}
      app.kubernetes.io/component: member
