type: MeshAccessLog
mesh: default
name: calls-from-web
spec:
  targetRef: {kind: Dataplane, labels: {app: web}}
  to:
    - targetRef: {kind: Mesh}
      default:
        backends:
          - type: File
            file:
              path: /dev/stdout
              format: {type: Plain, plain: "%KUMA_DESTINATION_SERVICE% %REQ(:PATH)% %RESPONSE_CODE% %DURATION%ms"}
