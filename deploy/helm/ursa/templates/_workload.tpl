{{/*
What the chart's Deployments share. Each template takes a part: a dict of `root`, the `name` of its objects, and its
`values`, shaped like `.Values.ingress`.
*/}}

{{- define "ursa.selector" -}}
app: {{ .name }}
app.kubernetes.io/name: {{ include "ursa.name" .root }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- end }}

{{/* Also takes more `labels`. */}}
{{- define "ursa.labels" -}}
{{- $labels := dict "app.kubernetes.io/version" .root.Chart.AppVersion "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- $labels = mergeOverwrite $labels (.values.extraLabels | default dict) (.labels | default dict) }}
{{- mergeOverwrite $labels (include "ursa.selector" . | fromYaml) | toYaml }}
{{- end }}

{{/* Also takes more `labels`, `annotations`, the object's name `as` if it has another, and `clusterWide`. */}}
{{- define "ursa.metadata" -}}
metadata:
  name: {{ .as | default .name | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "ursa.labels" . | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A Deployment, as far as its pods' template. */}}
{{- define "ursa.deployment" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "ursa.metadata" (merge (dict "annotations" .values.deploymentAnnotations) .) }}
spec:
  {{- if not .values.autoscaling.enabled }}
  replicas: {{ int .values.replicas }}
  {{- end }}
  minReadySeconds: {{ int .values.minReadySeconds }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "ursa.selector" . | nindent 6 }}
{{- end }}

{{/* A pod's spec, but for its containers and volumes. */}}
{{- define "ursa.pod" -}}
{{- $values := .values -}}
serviceAccountName: {{ .name }}
automountServiceAccountToken: {{ $values.automountServiceAccountToken | default false }}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds | default 30 | int }}
{{- with concat (.root.Values.global.imagePullSecrets | default list) (.pullSecrets | default list) | uniq }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- with $values.affinity }}
affinity: {{- tpl (toYaml .) $.root | nindent 2 }}
{{- end }}
topologySpreadConstraints:
  {{- with $values.topologySpreadConstraints }}
  {{- tpl (kindIs "string" . | ternary (toString .) (toYaml .)) $.root | nindent 2 }}
  {{- else }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "ursa.selector" $ | nindent 8 }}
  {{- end }}
  {{- end }}
{{- if $values.hostNetwork }}
hostNetwork: true
{{- end }}
{{- $dns := $values.dns | default dict }}
{{- with $dns.policy | default ($values.hostNetwork | default false | ternary "ClusterFirstWithHostNet" "") }}
dnsPolicy: {{ . }}
{{- end }}
{{- if values ($dns.config | default dict) | compact }}
dnsConfig: {{- toYaml $dns.config | nindent 2 }}
{{- end }}
{{- end }}

{{/* A container's limits and confinement. */}}
{{- define "ursa.confinement" -}}
resources: {{- .values.resources | default dict | toYaml | nindent 2 }}
securityContext: {{- .values.containerSecurityContext | default dict | toYaml | nindent 2 }}
{{- end }}

{{/* The objects beside a Deployment. */}}
{{- define "ursa.companions" -}}
{{- if not .root.Values.skipRBAC }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "ursa.metadata" (merge (dict "annotations" .values.serviceAccountAnnotations) .) }}
{{- end }}
{{- with .values.podDisruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "ursa.metadata" $ }}
spec:
  {{- $most := toString .maxUnavailable }}
  {{- if not (regexMatch "^[0-9]+%?$" $most) }}
  {{- fail (printf "the disruption budget of %s has maxUnavailable %q; write a number, or a percentage" $.name $most) }}
  {{- end }}
  maxUnavailable: {{ $most }}
  # Or pods that cannot become ready would keep their nodes from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ursa.selector" $ | nindent 6 }}
{{- end }}
{{- end }}
{{- with .values.autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail (printf "the autoscaling of %s has minReplicas above maxReplicas" $.name) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "ursa.metadata" $ }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.name }}}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    {{- with .metrics }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage | default 80 | int }}}
    {{- end }}
  {{- with .behavior }}
  behavior: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A Service with one port. Also takes its values as `service`, and its `portName` and `targetPort`. */}}
{{- define "ursa.exposure" -}}
{{- $service := .service }}
---
apiVersion: v1
kind: Service
{{ include "ursa.metadata" (merge (dict "annotations" $service.annotations) .) }}
spec:
  type: {{ $service.type }}
  {{- if eq $service.type "LoadBalancer" }}
  {{- range $field := list "loadBalancerIP" "loadBalancerSourceRanges" }}
  {{- with get $service $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- with omit ($service.spec | default dict) "type" "selector" "ports" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector: {{- include "ursa.selector" . | nindent 4 }}
  ports:
    - name: {{ .portName }}
      port: {{ int $service.port }}
      targetPort: {{ int .targetPort }}
      {{- with $service.protocol }}
      appProtocol: {{ quote . }}
      {{- end }}
      {{- if and (eq $service.type "NodePort") $service.nodePort }}
      nodePort: {{ int $service.nodePort }}
      {{- end }}
{{- end }}
