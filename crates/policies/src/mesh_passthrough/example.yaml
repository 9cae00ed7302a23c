type: MeshPassthrough
mesh: default
name: payments-only
spec:
  default:
    passthroughMode: Matched
    appendMatch:
      - {type: Domain, value: "*.payments.example", port: 443, protocol: tls}
      - {type: CIDR, value: 192.0.2.0/24, port: 5432}
