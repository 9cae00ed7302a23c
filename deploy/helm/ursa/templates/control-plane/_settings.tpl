{{/* The Secrets that are mounted, by their folders under /etc/ursa. */}}
{{- define "ursa.mountedSecrets" -}}
{{- $cp := .Values.controlPlane }}{{ $name := include "ursa.name" . }}
{{- $all := dict "api" $cp.tls.apiServer.secretName }}
{{- if not (include "ursa.makesCertificate" .) }}
{{- $_ := set $all "tls" (include "ursa.tlsSecret" .) }}
{{- if include "ursa.servesCluster" . }}{{ $_ = set $all "ca" (include "ursa.caSecret" .) }}{{ end }}
{{- end }}
{{- if eq $cp.mode "global" }}
{{- with $cp.tls.kdsGlobalServer }}
{{- $_ := set $all "kds" (.secretName | default (.create | default false | ternary (printf "%s-kds-tls" $name) "")) }}
{{- end }}
{{- else if $cp.kdsGlobalAddress }}
{{- with $cp.tls.kdsZoneClient }}
{{- $_ := set $all "kds-ca" (.secretName | default (.create | default false | ternary (printf "%s-kds-ca" $name) "")) }}
{{- end }}
{{- $_ := set $all "kds-token" $cp.kdsToken.secretName }}
{{- end }}
{{- if not (include "ursa.servesCluster" .) }}
{{- $_ := set $all "postgres-ca" .Values.postgres.tls.caSecretName }}
{{- $_ = set $all "postgres" .Values.postgres.tls.secretName }}
{{- end }}
{{- range $folder, $secret := $all }}
{{- if not $secret }}{{ $_ := unset $all $folder }}{{ end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* The file of settings. The user's variables win over it, whichever way they are spelt. */}}
{{- define "ursa.settings" -}}
{{- $own := .Values.controlPlane.config | default dict }}
{{- if kindIs "string" $own }}
{{- $own = fromYaml $own }}
{{- with $own.Error }}{{ fail (printf "controlPlane.config is not YAML: %s" .) }}{{ end }}
{{- end }}
{{- mergeOverwrite (include "ursa.chartSettings" . | fromYaml) $own | toYaml }}
{{- end }}

{{- define "ursa.chartSettings" -}}
{{- $cp := .Values.controlPlane }}
{{- $cluster := include "ursa.servesCluster" . }}
{{- $mounted := include "ursa.mountedSecrets" . | fromYaml -}}
mode: {{ $cp.mode }}
environment: {{ $cp.environment }}
log:
  level: {{ quote $cp.logLevel }}
defaults:
  skipMeshCreation: {{ $cp.defaults.skipMeshCreation }}
general:
  workDir: /tmp/ursa
  {{- if $mounted.tls }}
  tlsCertFile: /etc/ursa/tls/tls.crt
  tlsKeyFile: /etc/ursa/tls/tls.key
  {{- else }}
  tlsNames: {{- include "ursa.moreNames" . | nindent 4 }}
  {{- end }}
apiServer:
  # Anyone who may forward a port, and any other container in the pod, comes from loopback.
  authn:
    localhostIsAdmin: false
  {{- if $mounted.api }}
  https:
    tlsCertFile: /etc/ursa/api/tls.crt
    tlsKeyFile: /etc/ursa/api/tls.key
  {{- end }}
store:
  kubernetes:
    systemNamespace: {{ quote .Release.Namespace }}
  {{- if $cluster }}
  type: kubernetes
  {{- else }}
  type: postgres
  postgres:
    port: {{ int .Values.postgres.port }}
    tls:
      mode: {{ .Values.postgres.tls.mode }}
      {{- if get $mounted "postgres-ca" }}
      caPath: /etc/ursa/postgres-ca/ca.crt
      {{- end }}
      {{- if $mounted.postgres }}
      certPath: /etc/ursa/postgres/tls.crt
      keyPath: /etc/ursa/postgres/tls.key
      {{- end }}
  {{- end }}
multizone:
  {{- if eq $cp.mode "global" }}
  global:
    kds:
      auth: token
      {{- if $mounted.kds }}
      tlsCertFile: /etc/ursa/kds/tls.crt
      tlsKeyFile: /etc/ursa/kds/tls.key
      {{- end }}
  {{- else }}
  zone:
    name: {{ $cp.zone | default "default" | quote }}
    {{- with $cp.kdsGlobalAddress }}
    globalAddress: {{ quote . }}
    kds:
      tlsSkipVerify: {{ $cp.tls.kdsZoneClient.skipVerify }}
      {{- if get $mounted "kds-ca" }}
      rootCaFile: /etc/ursa/kds-ca/ca.crt
      {{- end }}
      {{- if get $mounted "kds-token" }}
      tokenFile: {{ printf "/etc/ursa/kds-token/%s" $cp.kdsToken.key | quote }}
      {{- end }}
    {{- end }}
  {{- end }}
bootstrapServer:
  params:
    envoyAdminUnixSocket: {{ .Values.experimental.envoyAdminUnixSocket }}
experimental: {{- pick .Values.experimental "deltaXds" "sidecarContainers" "inboundTagsDisabled" | toYaml | nindent 2 }}
runtime:
  kubernetes:
    controlPlaneServiceName: {{ include "ursa.service" . | quote }}
    {{- if not $mounted.tls }}
    certificateSecret: {{ include "ursa.tlsSecret" . }}
    {{- end }}
    {{- if $cluster }}
    serviceAccountName: {{ include "ursa.user" . }}
    admissionServer:
      port: {{ int $cp.admissionServerPort }}
      {{- if not $cp.tls.general.caBundle }}
      configuration: {{ include "ursa.name" . }}
      {{- end }}
    {{- with .Values.dataPlane }}
    injector:
      {{- if $mounted.ca }}
      caCertFile: /etc/ursa/ca/ca.crt
      {{- end }}
      imagePullPolicy: {{ .image.pullPolicy }}
      unifiedResourceNamingEnabled: {{ .features.unifiedResourceNaming }}
      builtinDNS:
        logging: {{ .dnsLogging }}
      sidecarContainer:
        image: {{ include "ursa.image" (list $ .image) }}
        resources: {{- toYaml .sidecarContainer.resources | nindent 10 }}
      initContainer:
        image: {{ include "ursa.image" (list $ .initImage) }}
        resources: {{- toYaml .initContainer.resources | nindent 10 }}
    {{- end }}
    {{- else if $cp.automountServiceAccountToken }}
    adminTokenSecret: admin-user-token
    {{- end }}
{{- end }}
