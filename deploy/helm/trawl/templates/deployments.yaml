{{- $tls := .Values.tls.existingSecret }}
{{- if eq (empty $tls) (not .Values.plaintext) }}
{{- fail "set either tls.existingSecret, or plaintext=true where a mesh provides TLS" }}
{{- end }}
{{- if and .Values.tls.clientAuth (not $tls) }}
{{- fail "tls.clientAuth needs tls.existingSecret" }}
{{- end }}
{{- $secret := required "set existingSecret to the Secret that holds the tokens and the database's URL" .Values.existingSecret }}
{{- range $name, $role := include "trawl.roles" . | fromYaml }}
{{- $keys := list "TRAWL_CLUSTER_TOKEN" "TRAWL_OLD_CLUSTER_TOKEN" }}
{{- if eq $role.role "state-store" }}
{{- $keys = concat $keys (list "TRAWL_DATABASE_URL" "TRAWL_SECRET_KEY" "TRAWL_OLD_SECRET_KEY") }}
{{- else if has $role.role (list "job-coordinator" "inspector") }}
{{- $keys = append $keys "TRAWL_TOKEN" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels:
    {{- include "trawl.selector" $ | nindent 4 }}
spec:
  {{- if not $role.autoscaling.enabled }}
  replicas: {{ $role.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "trawl.roleSelector" (list $ $name) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "trawl.roleSelector" (list $ $name) | nindent 8 }}
      annotations: {{ toJson $role.podAnnotations }}
    spec:
      {{- with $role.serviceAccountName }}
      serviceAccountName: {{ . }}
      {{- end }}
      automountServiceAccountToken: false
      # A Service named `trawl` would set variables that start with TRAWL_.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $role.nodeSelector }}
      tolerations: {{ toJson $role.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "trawl.roleSelector" (list $ $name) | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trawl
          image: {{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- if $tls }}
          # One certificate cannot name every pod's address, but it can name every pod's DNS name.
          command:
            - sh
            - -c
            - export TRAWL_ADVERTISE="https://`echo "$POD_IP" | tr :. --`.{{ include "trawl.podDomain" $ }}:7700"; exec "$@"
            - sh
            - trawl
          {{- end }}
          args: [serve, {{ $role.role }}]
          ports:
            - {name: grpc, containerPort: 7700}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: TRAWL_LISTEN, value: "0.0.0.0:7700"}
            - {name: TRAWL_DATA_DIR, value: /var/lib/trawl}
            - {name: TRAWL_GROUP, value: {{ quote $role.group }}}
            - {name: TRAWL_ETCD, value: {{ join "," $.Values.etcd | required "set etcd to a list of etcd's URLs" | quote }}}
            {{- if eq $role.role "artifact" }}
            - {name: TRAWL_ARTIFACT_URL, value: {{ required "set artifactUrl to a bucket for job logs" $.Values.artifactUrl | quote }}}
            {{- end }}
            {{- if $tls }}
            - {name: TRAWL_TLS_CERT, value: /etc/trawl/tls/tls.crt}
            - {name: TRAWL_TLS_KEY, value: /etc/trawl/tls/tls.key}
            - {name: TRAWL_TLS_CA, value: /etc/trawl/tls/ca.crt}
            - {name: TRAWL_TLS_CLIENT_AUTH, value: {{ quote $.Values.tls.clientAuth }}}
            {{- else }}
            - {name: TRAWL_PLAINTEXT, value: "true"}
            - {name: TRAWL_ADVERTISE, value: "http://$(POD_IP):7700"}
            {{- end }}
            {{- range $keys }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: {{ contains "_OLD_" . }}}
            {{- end }}
            {{- range $key, $value := mergeOverwrite (deepCopy $.Values.env) $role.env }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
          envFrom: {{ toJson $role.envFrom }}
          readinessProbe:
            httpGet: {path: /readyz, port: grpc}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: grpc}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $role.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/trawl}
            - {name: tmp, mountPath: /tmp}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/trawl/tls, readOnly: true}
            {{- end }}
            {{- range $role.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $tls }}
        - name: tls
          secret: {secretName: {{ quote $tls }}}
        {{- end }}
        {{- range $role.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
