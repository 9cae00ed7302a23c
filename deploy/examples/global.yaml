# /etc/ursa/ursa-cp.yaml on each replica of global.
mode: global
general:
  # Replicas must share one certificate, for the name that zones dial.
  tlsCertFile: /etc/ursa/tls.crt
  tlsKeyFile: /etc/ursa/tls.key
store:
  type: postgres
  postgres:
    host: db.example.com
    port: 5432
    user: ursa
    dbName: ursa
    tls:
      mode: verifyFull
multizone:
  global:
    kds:
      auth: token
log:
  format: json
