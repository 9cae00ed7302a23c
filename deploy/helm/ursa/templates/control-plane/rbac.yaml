{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp }}
{{- $cluster := include "ursa.servesCluster" . }}
{{- if and (not .Values.skipRBAC) (or $cluster $cp.automountServiceAccountToken) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "ursa.metadata" $part }}
rules:
  {{- if $cluster }}
  # The meshes' secrets and the control plane's own state, in this namespace only.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
  {{- else }}
  # Its certificate and the admin's token. Kubernetes cannot limit creation by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - admin-user-token
      {{- if include "ursa.makesCertificate" . }}
      - {{ include "ursa.tlsSecret" . }}
      {{- end }}
    verbs: [get, update]
  {{- end }}
{{- include "ursa.binding" $part }}

{{- if $cluster }}
{{- $part = merge (dict "clusterWide" true) $part }}
{{- include "ursa.binding" $part }}
{{- if not $cp.skipClusterRoleCreation }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "ursa.metadata" $part }}
rules:
  - apiGroups: [kuma.io]
    resources: {{- without (include "ursa.plurals" . | fromYamlArray) "containerpatches" | toYaml | nindent 6 }}
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kuma.io]
    resources: [containerpatches]
    verbs: [get]
  # What becomes proxies and services.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  # Who owns a pod that has no Service.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  # Gateway API, and whether it is installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Proxies' tokens.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  {{- if not $cp.tls.general.caBundle }}
  # The CA of its own webhooks.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ include "ursa.name" . }}]
    verbs: [list, watch, patch]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
