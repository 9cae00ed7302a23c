{{- /* The ingress and the egress that all meshes share. The control plane knows their pods by an annotation. */}}
{{- range $role, $port := dict "ingress" 10001 "egress" 10002 }}
{{- $values := get $.Values $role }}
{{- if $values.enabled }}
{{- $part := dict "root" $ "name" (printf "%s-%s" (include "ursa.name" $) $role) "values" $values }}
{{- $annotations := dict (printf "kuma.io/%s" $role) "enabled" }}
---
{{ include "ursa.deployment" $part }}
  template:
    metadata:
      labels: {{- include "ursa.labels" (merge (dict "labels" (dict "kuma.io/sidecar-injection" "disabled")) $part) | nindent 8 }}
      annotations:
        {{- merge $annotations ($values.podAnnotations | default dict) ($values.annotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "ursa.pod" $part | nindent 6 }}
      containers:
        - name: {{ $role }}
          image: {{ include "ursa.image" (list $ $.Values.dataPlane.image) }}
          imagePullPolicy: {{ $.Values.dataPlane.image.pullPolicy }}
          args:
            - run
            - --proxy-type={{ $role }}
            - --log-level={{ $values.logLevel }}
            - --drain-time={{ $values.drainTime }}
            - {{ printf "--cp-address=https://%s.%s:5678" (include "ursa.service" $) $.Release.Namespace | quote }}
            - --ca-cert-file=/etc/ursa/ca/ca.crt
            - --dataplane-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: URSA_DATAPLANE_RUNTIME_CONCURRENCY
              valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "1"}}
            - name: URSA_DATAPLANE_RUNTIME_UNIFIED_RESOURCE_NAMING_ENABLED
              value: {{ quote $.Values.dataPlane.features.unifiedResourceNaming }}
          ports:
            - {name: {{ $role }}, containerPort: {{ $port }}}
          {{- range $kind := list "startupProbe" "readinessProbe" "livenessProbe" }}
          {{- $probe := get $values $kind | default dict }}
          {{- if $probe.enabled }}
          {{ $kind }}:
            {{- merge (dict "httpGet" (dict "path" "/ready" "port" 9902)) (omit $probe "enabled") | toYaml | nindent 12 }}
          {{- end }}
          {{- end }}
          {{- with $values.lifecycle }}
          lifecycle: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "ursa.confinement" $part | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: ca, mountPath: /etc/ursa/ca, readOnly: true}
            {{- if not $values.automountServiceAccountToken }}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
      volumes:
        {{- if not $values.automountServiceAccountToken }}
        - name: token
          projected:
            sources: [{serviceAccountToken: {path: token}}]
        {{- end }}
        - name: tmp
          emptyDir: {sizeLimit: 10M}
        - name: ca
          secret:
            secretName: {{ include "ursa.caSecret" $ | quote }}
            items: [{key: ca.crt, path: ca.crt}]
{{- include "ursa.companions" $part }}
{{- if $values.service.enabled }}
{{- include "ursa.exposure" (merge (dict "service" $values.service "as" $values.service.name "portName" $role "targetPort" $port) $part) }}
{{- end }}
{{- end }}
{{- end }}
