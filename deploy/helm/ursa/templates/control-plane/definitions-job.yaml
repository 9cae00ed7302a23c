{{- /* Helm installs crds/ once and never upgrades it, and a control plane that misses a kind is never ready. */}}
{{- if and (include "ursa.servesCluster" .) .Values.installCrdsOnUpgrade.enabled (not .Values.noHelmHooks) }}
{{- $cp := .Values.controlPlane }}
{{- $hooks := .Values.hooks | default dict }}
{{- $placement := list "nodeSelector" "tolerations" "podSecurityContext" "containerSecurityContext" }}
{{- $values := dict "automountServiceAccountToken" true "extraLabels" $cp.extraLabels }}
{{- $_ := set $values "resources" (dict "requests" (dict "cpu" "50m" "memory" "64Mi") "limits" (dict "memory" "256Mi")) }}
{{- range $placement }}
{{- $own := get $hooks . }}{{ $inherited := get $cp . }}
{{- if and (kindIs "map" $own) $inherited }}{{ $own = mergeOverwrite (deepCopy $inherited) $own }}{{ end }}
{{- $_ = set $values . ($own | default $inherited) }}
{{- end }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $hook = merge $hook ($hooks.annotations | default dict) }}
{{- $part := dict "root" . "name" (printf "%s-install-crds" (include "ursa.name" .)) "values" $values "annotations" $hook }}
{{- if not .Values.skipRBAC }}
{{- $clusterWide := merge (dict "clusterWide" true) $part }}
apiVersion: v1
kind: ServiceAccount
{{ include "ursa.metadata" $part }}
{{- include "ursa.binding" $clusterWide }}
{{- if not $cp.skipClusterRoleCreation }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "ursa.metadata" $clusterWide }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      {{- range include "ursa.plurals" . | fromYamlArray }}
      - {{ . }}.kuma.io
      {{- end }}
    verbs: [create, patch]
{{- end }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "ursa.metadata" $part }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "ursa.labels" (merge (dict "labels" (dict "kuma.io/sidecar-injection" "disabled")) $part) | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "ursa.pod" (merge (dict "pullSecrets" .Values.installCrdsOnUpgrade.imagePullSecrets) $part) | nindent 6 }}
      containers:
        - name: migration
          image: {{ include "ursa.image" (list . $cp.image) }}
          imagePullPolicy: {{ $cp.image.pullPolicy }}
          args: [migrate, up]
          env:
            - {name: URSA_ENVIRONMENT, value: kubernetes}
            - {name: URSA_STORE_TYPE, value: kubernetes}
          {{- include "ursa.confinement" $part | nindent 10 }}
{{- end }}
