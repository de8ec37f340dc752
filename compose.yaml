# Two replicas that share Redis, behind a round-robin balancer on 127.0.0.1:8484.
#
#   PLEAT_UPSTREAM=https://api.openai.com/v1 PLEAT_ADMIN_TOKEN=choose-one docker compose up --build
name: pleat

x-replica: &replica
  build: .
  environment:
    PLEAT_UPSTREAM: ${PLEAT_UPSTREAM:?set it to the base URL that your client uses now}
    PLEAT_LIMIT: ${PLEAT_LIMIT:-}
    PLEAT_STORE: redis://redis:6379
    PLEAT_ADMIN: :8485
    PLEAT_ADMIN_TOKEN: ${PLEAT_ADMIN_TOKEN:?set it to a password for the dashboards}
    PLEAT_DRAIN_DELAY: 3s # for the balancer to notice
    PLEAT_DRAIN: 2m
  stop_grace_period: 2m10s
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on: [redis]

services:
  pleat-1:
    <<: *replica
    ports: ["127.0.0.1:8485:8485"]

  pleat-2:
    <<: *replica
    ports: ["127.0.0.1:8486:8485"]

  redis:
    image: docker.io/library/redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    volumes: ["store:/data"]
    restart: unless-stopped

  balancer:
    image: docker.io/library/haproxy:lts-alpine
    configs:
      - source: haproxy
        target: /usr/local/etc/haproxy/haproxy.cfg
    ports: ["127.0.0.1:8484:8484"]
    stop_grace_period: 2m10s
    restart: unless-stopped
    depends_on: [pleat-1, pleat-2]

volumes:
  store:

configs:
  haproxy:
    content: |
      global
        maxconn 4096

      resolvers docker
        parse-resolv-conf

      listen pleat
        bind :8484
        mode http
        balance roundrobin
        option http-no-delay  # pass each event on at once
        option redispatch     # only failed connects are retried, so nothing is billed twice
        timeout connect 5s
        timeout http-request 10s
        timeout http-keep-alive 11m
        timeout client 20m
        timeout server 20m
        option httpchk GET /readyz
        default-server check port 8485 inter 1s fall 1 rise 1 resolvers docker init-addr libc,none
        server pleat-1 pleat-1:8484
        server pleat-2 pleat-2:8484
