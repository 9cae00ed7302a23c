{{- define "ursa.name" -}}
{{ .Values.nameOverride | default "ursa" }}
{{- end }}

{{/* Values that were written for Kuma's chart call this in their affinity. */}}
{{- define "kuma.name" -}}
{{ include "ursa.name" . }}
{{- end }}

{{- define "ursa.controlPlane" -}}
{{ include "ursa.name" . }}-control-plane
{{- end }}

{{- define "ursa.service" -}}
{{ .Values.controlPlane.service.name | default (include "ursa.controlPlane" .) }}
{{- end }}

{{- define "kuma.controlPlane.serviceName" -}}
{{ include "ursa.service" . }}
{{- end }}

{{- define "ursa.syncService" -}}
{{ .Values.controlPlane.globalZoneSyncService.name | default (printf "%s-global-zone-sync" (include "ursa.name" .)) }}
{{- end }}

{{/* The Kubernetes user that the control plane is. */}}
{{- define "ursa.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "ursa.controlPlane" . }}
{{- end }}

{{/* Not empty for a zone that keeps its resources in this cluster, and serves its pods. */}}
{{- define "ursa.servesCluster" -}}
{{ if eq .Values.controlPlane.environment "kubernetes" }}true{{ end }}
{{- end }}

{{/* The Secret with the general certificate. */}}
{{- define "ursa.tlsSecret" -}}
{{ .Values.controlPlane.tls.general.secretName | default (printf "%s-tls" (include "ursa.name" .)) }}
{{- end }}

{{- define "ursa.caSecret" -}}
{{ .Values.controlPlane.tls.general.caSecretName | default (include "ursa.tlsSecret" .) }}
{{- end }}

{{/* Not empty if the control plane makes that Secret itself. */}}
{{- define "ursa.makesCertificate" -}}
{{- $tls := .Values.controlPlane.tls.general }}
{{- if not (or $tls.secretName $tls.certManager.enabled) }}true{{ end }}
{{- end }}

{{/* The names at which other clusters dial, as YAML. */}}
{{- define "ursa.publicNames" -}}
{{- $cp := .Values.controlPlane }}
{{- $address := eq $cp.mode "global" | ternary $cp.globalZoneSyncService.loadBalancerIP "" }}
{{- append ($cp.tls.general.names | default list) $address | compact | uniq | toYaml }}
{{- end }}

{{/* The names that a certificate needs besides the Service's, as YAML. A zone may be in global's own cluster. */}}
{{- define "ursa.moreNames" -}}
{{- $names := include "ursa.publicNames" . | fromYamlArray }}
{{- if eq .Values.controlPlane.mode "global" }}
{{- $sync := printf "%s.%s" (include "ursa.syncService" .) .Release.Namespace }}
{{- $names = concat $names (list $sync (printf "%s.svc" $sync)) }}
{{- end }}
{{- uniq $names | toYaml }}
{{- end }}

{{/* Takes the root and an image's values. */}}
{{- define "ursa.image" -}}
{{- $root := index . 0 }}{{ $image := index . 1 }}{{ $shared := $root.Values.global.image }}
{{- $path := list ($image.registry | default $shared.registry) $image.repository | compact | join "/" }}
{{- printf "%s:%s" $path ($image.tag | default $shared.tag | default $root.Chart.AppVersion) | quote }}
{{- end }}
