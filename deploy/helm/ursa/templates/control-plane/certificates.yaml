{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp }}
{{- $mounted := include "ursa.mountedSecrets" . | fromYaml }}
{{- if and $mounted.kds $cp.tls.kdsGlobalServer.create }}
---
apiVersion: v1
kind: Secret
{{ include "ursa.metadata" (merge (dict "as" $mounted.kds) $part) }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $cp.tls.kdsGlobalServer.cert }}
  tls.key: {{ b64enc $cp.tls.kdsGlobalServer.key }}
{{- end }}
{{- if and (get $mounted "kds-ca") $cp.tls.kdsZoneClient.create }}
---
apiVersion: v1
kind: Secret
{{ include "ursa.metadata" (merge (dict "as" (get $mounted "kds-ca")) $part) }}
data:
  ca.crt: {{ b64enc $cp.tls.kdsZoneClient.cert }}
{{- end }}

{{- with $cp.tls.general.certManager }}
{{- if .enabled }}
{{- $name := include "ursa.name" $ }}
{{- $issuer := .issuerRef }}
{{- if not $issuer.name }}
{{- $issuer = dict "kind" "Issuer" "name" (printf "%s-ca" $name) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "ursa.metadata" (merge (dict "as" (printf "%s-self-signed" $name)) $part) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "ursa.metadata" (merge (dict "as" $issuer.name) $part) }}
spec:
  isCA: true
  commonName: {{ $issuer.name }}
  secretName: {{ $issuer.name }}
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "ursa.metadata" (merge (dict "as" $issuer.name) $part) }}
spec:
  ca: {secretName: {{ $issuer.name }}}
{{- end }}
{{- $service := printf "%s.%s" (include "ursa.service" $) $.Release.Namespace }}
{{- $hosts := list $service (printf "%s.svc" $service) }}
{{- $addresses := list }}
{{- range .dnsNames }}{{ $hosts = append $hosts (tpl . $) }}{{ end }}
{{- range include "ursa.moreNames" $ | fromYamlArray }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $hosts = append $hosts . }}{{ end }}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "ursa.metadata" $part }}
spec:
  secretName: {{ include "ursa.tlsSecret" $ }}
  duration: 43800h
  dnsNames: {{ uniq $hosts | toJson }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- end }}
