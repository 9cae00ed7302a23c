{{- $cp := .Values.controlPlane }}
{{- $part := dict "root" . "name" (include "ursa.controlPlane" .) "values" $cp }}
{{- $cluster := include "ursa.servesCluster" . }}
{{- $mounted := include "ursa.mountedSecrets" . | fromYaml }}

{{- /* What may hold a setting or a CA, which are read at start-up, so that a change replaces the pods. */}}
{{- $read := list (include "ursa.settings" .) $cp.extraConfigMaps $cp.tls }}
{{- if .Values.restartOnSecretChange }}
{{- $secrets := list $cp.tls.general.secretName $cp.tls.general.caSecretName $cp.tls.apiServer.secretName }}
{{- $secrets = concat $secrets (list $cp.tls.kdsGlobalServer.secretName $cp.tls.kdsZoneClient.secretName) }}
{{- $secrets = concat $secrets (list .Values.postgres.tls.secretName .Values.postgres.tls.caSecretName) }}
{{- range $cp.secrets }}{{ $secrets = append $secrets .Secret }}{{ end }}
{{- range compact $secrets | uniq }}
{{- /* Its version, since a hash of a password would let anyone who can see the pod test guesses. */}}
{{- $read = append $read (lookup "v1" "Secret" $.Release.Namespace . | dig "metadata" "resourceVersion" "") }}
{{- end }}
{{- end }}

{{- define "ursa.controlPlaneContainer" }}
{{- $cp := .values -}}
image: {{ include "ursa.image" (list .root $cp.image) }}
imagePullPolicy: {{ $cp.image.pullPolicy }}
{{ include "ursa.confinement" . }}
{{- if or $cp.envVars $cp.secrets $cp.envVarEntries }}
env:
  {{- with $cp.envVarEntries }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- range $cp.secrets }}
  - name: {{ quote .Env }}
    valueFrom:
      secretKeyRef: {name: {{ quote .Secret }}, key: {{ quote .Key }}}
  {{- end }}
  {{- range $name, $value := $cp.envVars }}
  - name: {{ quote $name }}
    {{- /* Helm would write a large number with an exponent. */}}
    value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: settings, mountPath: /etc/ursa/settings, readOnly: true}
  {{- range $folder, $_ := include "ursa.mountedSecrets" .root | fromYaml }}
  - {name: {{ $folder }}, mountPath: /etc/ursa/{{ $folder }}, readOnly: true}
  {{- end }}
  {{- range $kind, $mounts := dict "map" $cp.extraConfigMaps "secret" $cp.extraSecrets }}
  {{- range $key, $mount := $mounts }}
  - {name: extra-{{ $kind }}-{{ toString $key | kebabcase }}, mountPath: {{ quote $mount.mountPath }}, readOnly: true}
  {{- end }}
  {{- end }}
{{- end }}
{{ include "ursa.deployment" $part }}
  template:
    metadata:
      labels: {{- include "ursa.labels" (merge (dict "labels" (dict "kuma.io/sidecar-injection" "disabled")) $part) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (toJson $read | sha256sum)) ($cp.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "ursa.pod" $part | nindent 6 }}
      {{- if not $cluster }}
      initContainers:
        - name: migration
          args: [migrate, up, --config-file=/etc/ursa/settings/settings.yaml]
          {{- include "ursa.controlPlaneContainer" $part | nindent 10 }}
      {{- end }}
      containers:
        - name: control-plane
          args: [run, --config-file=/etc/ursa/settings/settings.yaml]
          {{- include "ursa.controlPlaneContainer" $part | nindent 10 }}
          ports:
            - {name: diagnostics, containerPort: 5680}
            - {name: http-api, containerPort: 5681}
            - {name: https-api, containerPort: 5682}
            {{- if eq $cp.mode "global" }}
            - {name: kds, containerPort: 5685}
            {{- else }}
            - {name: proxies, containerPort: 5678}
            {{- end }}
            {{- if $cluster }}
            - {name: webhooks, containerPort: {{ int $cp.admissionServerPort }}}
            {{- end }}
          # It is healthy while it waits for its store or for global, and ready only after.
          livenessProbe:
            httpGet: {path: /healthy, port: diagnostics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: diagnostics}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with $cp.lifecycle }}
          lifecycle: {{- toYaml . | nindent 12 }}
          {{- else }}
          # The API server goes on calling the webhooks here until it learns that the pod is leaving.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
      volumes:
        # In memory, since it holds a copy of the certificate's key.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        - name: settings
          configMap: {name: {{ $part.name }}}
        {{- range $folder, $secret := $mounted }}
        - name: {{ $folder }}
          secret:
            secretName: {{ quote $secret }}
            {{- if hasSuffix "ca" $folder }}
            items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
        {{- end }}
        {{- range $key, $mount := $cp.extraConfigMaps }}
        - name: extra-map-{{ toString $key | kebabcase }}
          configMap: {name: {{ quote $mount.name }}}
        {{- end }}
        {{- range $key, $mount := $cp.extraSecrets }}
        - name: extra-secret-{{ toString $key | kebabcase }}
          secret: {secretName: {{ quote $mount.name }}}
        {{- end }}
{{- include "ursa.companions" $part }}
