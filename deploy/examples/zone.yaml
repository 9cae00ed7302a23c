# /etc/ursa/ursa-cp.yaml in a zone with one control plane, on SQLite.
mode: zone
multizone:
  zone:
    name: east
    globalAddress: grpcs://global.example.com:5685
    kds:
      rootCaFile: /etc/ursa/global-ca.crt
      # From `ursactl generate zone-token --zone east --scope cp --valid-for 8760h` on global.
      tokenFile: /etc/ursa/zone.token
log:
  format: json
