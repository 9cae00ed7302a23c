{{- /* What the schema cannot say: values that contradict each other, and those of Kuma that must not pass unnoticed. */}}
{{- $cp := .Values.controlPlane }}
{{- $global := eq $cp.mode "global" }}
{{- $cluster := include "ursa.servesCluster" . }}
{{- $refusals := dict }}

{{- if and $global $cluster }}
{{- $_ := set $refusals "controlPlane.environment" "global keeps its resources in Postgres, so set it to universal" }}
{{- end }}
{{- if and $cp.kdsGlobalAddress $global }}
{{- $_ := set $refusals "controlPlane.kdsGlobalAddress" "only a zone dials global" }}
{{- else if and $cp.kdsGlobalAddress (not $cp.zone) }}
{{- $_ := set $refusals "controlPlane.zone" "a zone that joins global needs a name" }}
{{- end }}

{{- range $role := list "ingress" "egress" }}
{{- if and (get $.Values $role).enabled (not $cluster) }}
{{- $_ := set $refusals (printf "%s.enabled" $role) "it needs a zone whose controlPlane.environment is kubernetes" }}
{{- end }}
{{- range $.Values.meshes }}
{{- if and (dig $role "enabled" false .) (not $cluster) }}
{{- $_ := set $refusals "meshes" "they need a zone whose controlPlane.environment is kubernetes" }}
{{- end }}
{{- end }}
{{- end }}

{{- $general := $cp.tls.general }}
{{- if include "ursa.makesCertificate" . }}
{{- if or $general.caBundle $general.caSecretName }}
{{- $_ := set $refusals "controlPlane.tls.general.secretName" "a CA was given, so give its certificate too" }}
{{- else if not $cp.automountServiceAccountToken }}
{{- $_ := set $refusals "controlPlane.automountServiceAccountToken" "the control plane needs it to keep its certificate, unless tls.general.secretName gives one" }}
{{- end }}
{{- end }}
{{- with $cp.tls.kdsGlobalServer }}
{{- if and .create (not (and .cert .key)) }}
{{- $_ := set $refusals "controlPlane.tls.kdsGlobalServer.create" "it needs cert and key" }}
{{- end }}
{{- end }}
{{- if and $cp.tls.kdsZoneClient.create (not $cp.tls.kdsZoneClient.cert) }}
{{- $_ := set $refusals "controlPlane.tls.kdsZoneClient.create" "it needs cert" }}
{{- end }}

{{- if $cp.tls.apiServer.clientCertsSecretName }}
{{- $_ := set $refusals "controlPlane.tls.apiServer.clientCertsSecretName" "client certificates are not supported; give users tokens" }}
{{- end }}
{{- if (.Values.cni).enabled }}
{{- $_ := set $refusals "cni.enabled" "there is no CNI plugin; an init container redirects each pod's traffic" }}
{{- end }}
{{- if (.Values.experimental.ebpf).enabled }}
{{- $_ := set $refusals "experimental.ebpf.enabled" "eBPF is not supported; traffic is redirected with iptables" }}
{{- end }}
{{- if ((.Values.transparentProxy).configMap).enabled }}
{{- $_ := set $refusals "transparentProxy.configMap.enabled" "it is not supported; put runtime.kubernetes.injector.sidecarTraffic in controlPlane.config" }}
{{- end }}

{{- with $refusals }}
{{- $text := "these values cannot be installed:" }}
{{- range $value, $reason := . }}
{{- $text = printf "%s\n- %s: %s" $text $value $reason }}
{{- end }}
{{- fail $text }}
{{- end }}
