{{- /* Takes the root, the webhook's name and its path. */}}
{{- define "ursa.webhook" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}.ursa.kuma.io
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    namespace: {{ quote $root.Release.Namespace }}
    name: {{ include "ursa.service" $root | quote }}
    path: {{ index . 2 }}
  {{- with $root.Values.controlPlane.tls.general.caBundle }}
  caBundle: {{ quote . }}
  {{- end }}
{{- end }}

{{- /* The control plane could not otherwise become ready, nor a namespace be deleted while it is down. */}}
{{- define "ursa.notHousekeeping" -}}
name: not-housekeeping
expression: >-
  !(request.userInfo.username in ["{{ include "ursa.user" . }}",
  "system:serviceaccount:kube-system:generic-garbage-collector",
  "system:serviceaccount:kube-system:namespace-controller"])
{{- end }}

{{- if include "ursa.servesCluster" . }}
{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp "as" (include "ursa.name" .) "clusterWide" true }}
{{- $kinds := without (include "ursa.plurals" . | fromYamlArray) "containerpatches" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "ursa.metadata" $part }}
webhooks:
  - {{- include "ursa.webhook" (list . "labels" "/default-kuma-io-v1alpha1-mesh") | nindent 4 }}
    matchConditions:
      - {{- include "ursa.notHousekeeping" . | nindent 8 }}
    rules:
      - {apiGroups: [kuma.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: {{ toJson $kinds }}}
  {{- /* One for the pods that leave it to their namespace, and one for those that have the label themselves. */}}
  {{- range $labelled := list "namespace" "pod" }}
  - {{- include "ursa.webhook" (list $ (printf "%s-injector" $labelled) "/inject-sidecar") | nindent 4 }}
    failurePolicy: {{ $cp.injectorFailurePolicy }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
        {{- with $.Values.namespaceAllowList }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ append . $.Release.Namespace | uniq | toJson }}}
        {{- end }}
        {{- if eq $labelled "namespace" }}
        - {key: kuma.io/sidecar-injection, operator: Exists}
        - {key: kuma.io/sidecar-injection, operator: NotIn, values: [disabled, "false", "no"]}
        {{- end }}
    objectSelector:
      matchExpressions:
        {{- if eq $labelled "namespace" }}
        - {key: kuma.io/sidecar-injection, operator: DoesNotExist}
        {{- else }}
        - {key: kuma.io/sidecar-injection, operator: Exists}
        - {key: kuma.io/sidecar-injection, operator: NotIn, values: [disabled, "false", "no"]}
        {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "ursa.metadata" $part }}
webhooks:
  - {{- include "ursa.webhook" (list . "resources" "/validate-kuma-io-v1alpha1") | nindent 4 }}
    matchConditions:
      - {{- include "ursa.notHousekeeping" . | nindent 8 }}
    rules:
      - {apiGroups: [kuma.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE, DELETE], resources: {{ toJson $kinds }}}
  - {{- include "ursa.webhook" (list . "container-patches" "/validate-container-patch") | nindent 4 }}
    rules:
      - {apiGroups: [kuma.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [containerpatches]}
  - {{- include "ursa.webhook" (list . "secrets" "/validate-v1-secret") | nindent 4 }}
    matchConditions:
      - {{- include "ursa.notHousekeeping" . | nindent 8 }}
      # Helm's own records, and every other Secret, must be writable while the control plane is down.
      - name: of-the-mesh
        expression: '[object, oldObject].exists(it, it != null && has(it.type) && it.type.startsWith("system.kuma.io/"))'
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [secrets]}
{{- end }}
