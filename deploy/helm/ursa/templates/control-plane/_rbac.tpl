{{/* Binds a part's role to its ServiceAccount. Takes what "ursa.metadata" does. */}}
{{- define "ursa.binding" -}}
{{- $kind := .clusterWide | default false | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "ursa.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* The plurals of the chart's custom resources, as YAML. */}}
{{- define "ursa.plurals" -}}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
- {{ base $path | trimSuffix ".yaml" }}
{{- end }}
{{- end }}
