{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "trawl.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: grpc
      authorization:
        credentials:
          name: {{ required "set podMonitor.tokenSecret to a Secret that holds a viewer's token" .Values.podMonitor.tokenSecret }}
          key: token
      {{- with .Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        serverName: any.{{ include "trawl.podDomain" $ }}
        ca:
          secret: {name: {{ . }}, key: ca.crt}
        {{- if $.Values.tls.clientAuth }}
        cert:
          secret: {name: {{ . }}, key: tls.crt}
        keySecret: {name: {{ . }}, key: tls.key}
        {{- end }}
      {{- end }}
{{- end }}
