{{- $hasTls := not .Values.plaintext }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "trawl.roleSelector" (list . "job-coordinator") | nindent 4 }}
  ports:
    - {name: grpc, port: 7700, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" $hasTls }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-inspector
spec:
  # Each replica keeps its own sessions.
  sessionAffinity: ClientIP
  selector:
    {{- include "trawl.roleSelector" (list . "inspector") | nindent 4 }}
  ports:
    - {name: {{ ternary "https" "http" $hasTls }}, port: 7700, targetPort: grpc}
---
# Pods call one another by address. A mesh learns from this Service that those calls are its own to encrypt.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "trawl.selector" . | nindent 4 }}
  ports:
    - {name: tcp-peers, port: 7700, targetPort: grpc}
