{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-peers
spec:
  podSelector:
    matchLabels:
      {{- include "trawl.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels:
              {{- include "trawl.selector" . | nindent 14 }}
        {{- range .Values.networkPolicy.scrapers }}
        - {{ toJson . }}
        {{- end }}
{{- with .Values.networkPolicy.clients }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-clients
spec:
  podSelector:
    matchLabels:
      {{- include "trawl.selector" $ | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [job-coordinator, inspector]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
      from: {{ toJson . }}
{{- end }}
{{- end }}
