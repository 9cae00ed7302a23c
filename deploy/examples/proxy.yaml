# /etc/ursa/ursa-dp.yaml on each host that runs proxies.
controlPlane:
  url: https://east.example.com:5678
  # A copy of /var/lib/ursa/server.crt from the zone.
  caCertFile: /etc/ursa/zone-ca.crt
dataplane:
  drainTime: 30s
# With ursa-transparent-proxy.service:
# dataplaneRuntime:
#   transparentProxy:
#     config: /etc/ursa/transparent-proxy.yaml
