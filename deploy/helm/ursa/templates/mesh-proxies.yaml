{{- /* An ingress or egress of one mesh is a sidecar whose Service has a label, so its pod needs only an idle container. */}}
{{- define "ursa.meshProxyDefaults" -}}
replicas: 1
autoscaling: {minReplicas: 2, maxReplicas: 5}
podDisruptionBudget: {maxUnavailable: 1}
automountServiceAccountToken: true
terminationGracePeriodSeconds: 40
nodeSelector: {kubernetes.io/os: linux}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65535
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
resources:
  requests: {cpu: 1m, memory: 8Mi}
  limits: {memory: 16Mi}
{{- end }}

{{- range $mesh := .Values.meshes }}
{{- range $role := list "ingress" "egress" }}
{{- $given := get $mesh $role | default dict }}
{{- if $given.enabled }}
{{- $deployment := $given.deployment | default dict }}
{{- $pod := $deployment.podSpec | default dict }}
{{- $values := include "ursa.meshProxyDefaults" . | fromYaml }}
{{- $values = mergeOverwrite $values (pick $deployment "replicas") (omit $pod "resources") }}
{{- $renamed := dict "autoscaling" $given.hpa "podDisruptionBudget" $given.pdb "podSecurityContext" $pod.securityContext }}
{{- $renamed = merge $renamed (dict "resources" $pod.containerResources "extraLabels" $deployment.labels "deploymentAnnotations" $deployment.annotations) }}
{{- range $key, $value := $renamed }}
{{- if $value }}{{ $values = mergeOverwrite $values (dict $key $value) }}{{ end }}
{{- end }}
{{- $name := printf "%s-%s-%s" (include "ursa.name" $) $mesh.name $role }}
{{- if gt (len $name) 63 }}{{ fail (printf "meshes: the name %s would be longer than 63 characters" $name) }}{{ end }}
{{- $part := dict "root" $ "name" $name "values" $values }}
{{- $marks := dict "kuma.io/mesh" $mesh.name "k8s.kuma.io/zone-proxy-type" $role }}
---
{{ include "ursa.deployment" $part }}
  template:
    metadata:
      {{- $labels := merge (dict "kuma.io/sidecar-injection" "enabled") $marks }}
      labels: {{- include "ursa.labels" (merge (dict "labels" $labels) $part) | nindent 8 }}
      annotations:
        kuma.io/reachable-backends: "refs: []"
    spec:
      {{- include "ursa.pod" $part | nindent 6 }}
      {{- with $pod.resources }}
      resources: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: pause
          image: {{ include "ursa.image" (list $ (merge dict ($given.image | default dict) $.Values.zoneProxyImage)) }}
          {{- include "ursa.confinement" $part | nindent 10 }}
{{- include "ursa.companions" $part }}
{{- $service := merge dict ($given.service | default dict) (get $.Values.meshZoneProxyDefaults $role).service }}
{{- $exposure := dict "service" $service "as" $service.name "portName" $role "targetPort" $service.targetPort }}
{{- $_ := set $exposure "labels" (merge dict $marks ($service.labels | default dict)) }}
{{- include "ursa.exposure" (merge $exposure $part) }}
{{- end }}
{{- end }}
{{- end }}
