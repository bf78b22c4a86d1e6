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

{{/* Selects the pods of one Deployment. It takes a list of the root context and the Deployment's name. */}}
{{- define "trawl.roleSelector" -}}
{{ include "trawl.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* A pod's DNS name is its address, with dashes, in this domain. */}}
{{- define "trawl.podDomain" -}}
{{ .Release.Namespace }}.pod.{{ .Values.clusterDomain }}
{{- end }}
