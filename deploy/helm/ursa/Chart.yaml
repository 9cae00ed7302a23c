apiVersion: v2
name: ursa
description: A multizone service-mesh control plane, as global or as a zone
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars, and webhooks with match conditions.
kubeVersion: ">=1.29.0-0"
keywords: [service mesh, envoy, kuma]
