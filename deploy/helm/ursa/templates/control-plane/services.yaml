{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp }}
{{- $service := include "ursa.service" . }}
{{- with $cp.service }}
{{- if .enabled }}
{{- $labels := dict "app.kubernetes.io/component" "api" }}
---
apiVersion: v1
kind: Service
{{ include "ursa.metadata" (merge (dict "as" $service "labels" $labels "annotations" .annotations) $part) }}
spec:
  type: {{ .type }}
  selector: {{- include "ursa.selector" $part | nindent 4 }}
  ports:
    - {name: diagnostics, port: 5680, appProtocol: http}
    {{- range $scheme, $port := dict "http" 5681 "https" 5682 }}
    - name: {{ $scheme }}-api-server
      port: {{ $port }}
      appProtocol: {{ $scheme }}
      {{- with and (eq $cp.service.type "NodePort") (get $cp.service.apiServer $scheme).nodePort }}
      nodePort: {{ int . }}
      {{- end }}
    {{- end }}
    {{- if eq $cp.mode "zone" }}
    - {name: dp-server, port: 5678, appProtocol: https}
    {{- end }}
    {{- if include "ursa.servesCluster" $ }}
    - {name: https-admission-server, port: 443, targetPort: webhooks, appProtocol: https}
    {{- end }}
{{- end }}
{{- end }}

{{- if and (eq $cp.mode "global") $cp.globalZoneSyncService.enabled }}
{{- $sync := dict "as" (include "ursa.syncService" .) "service" $cp.globalZoneSyncService }}
{{- include "ursa.exposure" (merge $sync (dict "portName" "global-zone-sync" "targetPort" 5685) $part) }}
{{- end }}

{{- with $cp.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "ursa.metadata" (merge (dict "annotations" .annotations) $part) }}
spec:
  {{- with .ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    - host: {{ .hostname | default "" | quote }}
      http:
        paths:
          - path: {{ quote .path }}
            pathType: {{ .pathType }}
            backend:
              service: {name: {{ quote $service }}, port: {number: {{ int .servicePort }}}}
{{- end }}
{{- end }}

{{- with $cp.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "ursa.metadata" (merge (pick . "labels" "annotations") $part) }}
spec:
  selector:
    matchLabels:
      {{- include "ursa.selector" $part | nindent 6 }}
      app.kubernetes.io/component: api
  endpoints:
    - {port: diagnostics, path: /metrics}
{{- end }}
{{- end }}
