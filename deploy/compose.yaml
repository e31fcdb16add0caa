# The demo: a relay, four people with a daemon each, and a bot. `docker compose up` prints its URL,
# and another by which a visitor joins as a device of their own.
name: sheaf-demo

x-sheaf: &sheaf
  image: ${SHEAF_IMAGE:-sheaf}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 5s
  timeout: 10s
  start_period: 30s

x-daemon: &daemon
  <<: *sheaf
  restart: unless-stopped
  healthcheck:
    <<: *health
    test: [CMD, sheaf, demo, health]
  depends_on:
    relay: { condition: service_healthy }
    token: { condition: service_completed_successfully }

# The page listens on the container's network, and is published on the host's loopback alone.
x-person: &person
  <<: *daemon
  command: sheafd --web 0.0.0.0:7430 --allow-plaintext --token-file /token/token

x-peers: &peers
  SHEAF_WEB_PEERS: >-
    alice=http://localhost:${ALICE_PORT:-7431},
    bob=http://localhost:${BOB_PORT:-7432},
    carol=http://localhost:${CAROL_PORT:-7433},
    dave=http://localhost:${DAVE_PORT:-7434}

services:
  relay:
    <<: *sheaf
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    restart: unless-stopped
    command: sheaf-relay serve
    environment:
      SHEAF_RELAY_DATA: /data
      SHEAF_RELAY_LISTEN: 0.0.0.0:7443
      SHEAF_RELAY_ADVERTISE: relay:7443
      SHEAF_RELAY_WEB_LISTEN: 0.0.0.0:7480
      SHEAF_RELAY_WEB_ADVERTISE: ws:localhost:${VISITOR_PORT:-7435}
      SHEAF_RELAY_WEB_FILES: /usr/local/share/sheaf/web
    ports: ["127.0.0.1:${VISITOR_PORT:-7435}:7480"]
    volumes: ["relay:/data"]
    healthcheck:
      <<: *health
      test: [CMD, sheaf-relay, health]

  # Makes the pages' token on the first start, and ends.
  token:
    <<: *sheaf
    command: sheaf demo token /data/token
    network_mode: none
    volumes: ["token:/data"]

  alice:
    <<: *person
    environment: { <<: *peers, SHEAF_WEB_URL: "http://localhost:${ALICE_PORT:-7431}" }
    ports: ["127.0.0.1:${ALICE_PORT:-7431}:7430"]
    volumes: ["alice:/data", "token:/token:ro"]

  bob:
    <<: *person
    environment: { <<: *peers, SHEAF_WEB_URL: "http://localhost:${BOB_PORT:-7432}" }
    ports: ["127.0.0.1:${BOB_PORT:-7432}:7430"]
    volumes: ["bob:/data", "token:/token:ro"]

  carol:
    <<: *person
    environment: { <<: *peers, SHEAF_WEB_URL: "http://localhost:${CAROL_PORT:-7433}" }
    ports: ["127.0.0.1:${CAROL_PORT:-7433}:7430"]
    volumes: ["carol:/data", "token:/token:ro"]

  dave:
    <<: *person
    environment: { <<: *peers, SHEAF_WEB_URL: "http://localhost:${DAVE_PORT:-7434}" }
    ports: ["127.0.0.1:${DAVE_PORT:-7434}:7430"]
    volumes: ["dave:/data", "token:/token:ro"]

  echo:
    <<: *daemon
    command: sheaf demo bot
    volumes: ["echo:/data"]

  # Registers everybody and founds the group, unless that is done. It prints a link that works once, and ends.
  # `docker compose exec alice sheaf web` prints another.
  setup:
    <<: *sheaf
    command: >-
      sheaf demo setup
      --member alice=/alice --member bob=/bob --member carol=/carol
      --guest dave=/dave --bot echo=/echo
      -- sheaf-relay invite --data /relay
    network_mode: none
    volumes:
      - relay:/relay
      - alice:/alice
      - bob:/bob
      - carol:/carol
      - dave:/dave
      - echo:/echo
    depends_on:
      alice: { condition: service_healthy }
      bob: { condition: service_healthy }
      carol: { condition: service_healthy }
      dave: { condition: service_healthy }
      echo: { condition: service_healthy }

  # Prints the visitors' URL, and has Alice add whoever registers. It ends if the image has no page.
  visitors:
    <<: *daemon
    restart: on-failure
    command: sheaf demo visitors --relay /relay --web-files /usr/local/share/sheaf/web
    network_mode: none
    volumes: ["relay:/relay", "alice:/data"]
    depends_on:
      setup: { condition: service_completed_successfully }

volumes: { relay: {}, token: {}, alice: {}, bob: {}, carol: {}, dave: {}, echo: {} }
