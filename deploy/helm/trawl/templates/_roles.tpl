{{/* Each role's settings, over the defaults, as YAML. */}}
{{- define "trawl.roles" -}}
{{- range $name, $own := .Values.roles }}
{{ $name }}: {{ mergeOverwrite (dict "role" $name "group" "default") (deepCopy $.Values.defaults) $own | toJson }}
{{- end }}
{{- end }}

{{/* Selects every pod of the release. */}}
{{- define "trawl.selector" -}}
app.kubernetes.io/name: trawl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A pod's DNS name is its address, with dashes, in this domain. */}}
{{- define "trawl.podDomain" -}}
{{ .Release.Namespace }}.pod.{{ .Values.clusterDomain }}
{{- end }}
