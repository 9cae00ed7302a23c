# /etc/ursa/transparent-proxy.yaml on a host whose traffic all goes through its proxy.
kumaDPUser: ursa-dp
redirect:
  inbound:
    # Without this, SSH could no longer reach the host.
    excludePorts: [22]
  dns:
    enabled: true
