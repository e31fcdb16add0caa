# Three relays on one PostgreSQL and one NATS. docs/cluster.md says how to use it.
name: sheaf-cluster

x-relay: &relay
  image: ${SHEAF_IMAGE:-sheaf}
  pull_policy: never
  command: sheaf-relay serve
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, backend]
  environment:
    SHEAF_RELAY_LISTEN: 0.0.0.0:7443
    SHEAF_RELAY_ADVERTISE: >-
      ${SHEAF_HOST:-127.0.0.1}:7443,${SHEAF_HOST:-127.0.0.1}:7444,${SHEAF_HOST:-127.0.0.1}:7445
    SHEAF_RELAY_CLUSTER_POSTGRES: >-
      postgres://sheaf:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/sheaf?sslmode=disable
    SHEAF_RELAY_CLUSTER_NATS: nats://nats
  healthcheck:
    test: [CMD, sheaf-relay, health]
    interval: 5s
    timeout: 10s
    start_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
    nats: { condition: service_started }

services:
  relay-1:
    <<: *relay
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    ports: ["${SHEAF_BIND:-127.0.0.1}:7443:7443"]

  relay-2:
    <<: *relay
    ports: ["${SHEAF_BIND:-127.0.0.1}:7444:7443"]

  relay-3:
    <<: *relay
    ports: ["${SHEAF_BIND:-127.0.0.1}:7445:7443"]

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15}
    restart: unless-stopped
    user: postgres
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    networks: [backend]
    environment:
      POSTGRES_USER: sheaf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, which the server that sets the database up does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sheaf]
      interval: 2s
      start_period: 60s

  nats:
    image: ${NATS_IMAGE:-nats:2}
    restart: unless-stopped
    user: "65534:65534"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    networks: [backend]

# PostgreSQL and NATS go without TLS here, so only the relays can reach them.
networks:
  backend: { internal: true }

volumes: { postgres: {} }
