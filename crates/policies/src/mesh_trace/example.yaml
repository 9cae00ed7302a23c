type: MeshTrace
mesh: default
name: one-in-ten
spec:
  default:
    sampling: {random: 10}
    backends:
      - type: Zipkin
        zipkin: {url: "http://zipkin.example:9411/api/v2/spans"}
