# Global on Postgres, and the zones east and west. See ../README.md.
name: ursa

x-build: &build
  context: ../..
  dockerfile: deploy/docker/Dockerfile

x-control-plane: &control-plane
  build: {<<: *build, target: ursa-cp}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped

# On global's own loopback, a caller is an admin.
x-admin: &admin
  build: {<<: *build, target: ursactl}
  network_mode: service:global

x-global-settings: &global-settings
  URSA_MODE: global
  URSA_MULTIZONE_GLOBAL_KDS_AUTH: token
  URSA_STORE_TYPE: postgres
  URSA_STORE_POSTGRES_HOST: postgres
  URSA_STORE_POSTGRES_PORT: "5432"
  URSA_STORE_POSTGRES_USER: ursa
  URSA_STORE_POSTGRES_DB_NAME: ursa
  URSA_STORE_POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}

x-zone-settings: &zone-settings
  URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS: grpcs://global:5685
  URSA_MULTIZONE_ZONE_KDS_ROOT_CA_FILE: /etc/ursa/global.crt
  URSA_MULTIZONE_ZONE_KDS_TOKEN_FILE: /etc/ursa/zone.token

services:
  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: ursa, POSTGRES_PASSWORD: *password}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that first fills the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ursa]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *control-plane
    command: [migrate, up]
    environment: *global-settings
    depends_on: {postgres: {condition: service_healthy}}
    restart: "no"

  global:
    <<: *control-plane
    # Its self-signed certificate is for this name.
    hostname: global
    environment: *global-settings
    volumes: [global:/var/lib/ursa]
    ports: ["127.0.0.1:5681:5681"]
    depends_on: {migrate: {condition: service_completed_successfully}}

  # Gives each zone its own token, and global's certificate.
  enrol:
    <<: *admin
    user: root
    entrypoint: [sh, -ec]
    command:
      - |
        for zone in east west; do
          until ursactl generate zone-token --zone $$zone --scope cp --valid-for 8760h >/zones/$$zone/new; do
            sleep 1
          done
          mv /zones/$$zone/new /zones/$$zone/zone.token
          install -m 644 /global/server.crt /zones/$$zone/global.crt
        done
    volumes: [global:/global:ro, east-credentials:/zones/east, west-credentials:/zones/west]
    depends_on: [global]

  east:
    <<: *control-plane
    hostname: east
    environment: {<<: *zone-settings, URSA_MULTIZONE_ZONE_NAME: east, URSA_DP_SERVER_PORT: "5678"}
    volumes: [east:/var/lib/ursa, east-credentials:/etc/ursa:ro]
    ports: ["127.0.0.1:5678:5678"]
    depends_on: {enrol: {condition: service_completed_successfully}}

  west:
    <<: *control-plane
    hostname: west
    # A zone tells its proxies which port to dial, so it is the same inside and outside.
    environment: {<<: *zone-settings, URSA_MULTIZONE_ZONE_NAME: west, URSA_DP_SERVER_PORT: "6678"}
    volumes: [west:/var/lib/ursa, west-credentials:/etc/ursa:ro]
    ports: ["127.0.0.1:6678:6678"]
    depends_on: {enrol: {condition: service_completed_successfully}}

  ursactl:
    <<: *admin
    profiles: [tools]

volumes:
  postgres:
  global:
  east:
  east-credentials:
  west:
  west-credentials:
