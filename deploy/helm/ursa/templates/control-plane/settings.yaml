{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp }}
apiVersion: v1
kind: ConfigMap
{{ include "ursa.metadata" $part }}
data:
  settings.yaml: |
    {{- include "ursa.settings" . | nindent 4 }}
{{- range $map := $cp.extraConfigMaps }}
{{- with $map.values }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ursa.metadata" (merge (dict "as" $map.name) $part) }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
