# `docker compose up` serves http://127.0.0.1:8000. docs/operations.md explains the variables.
name: fitq

x-fitq: &fitq
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than FITQ_DRAIN_SECONDS, after which a running job goes back to the queue.
  stop_grace_period: 30s
  logging: &logging
    driver: local
  env_file:
    - path: .env
      required: false
  depends_on:
    redis:
      condition: service_healthy

x-settings: &settings
  FITQ_REDIS_URL: redis://redis:6379/0

services:
  api:
    <<: *fitq
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      FITQ_API_KEYS: ${FITQ_API_KEYS:-}
      FITQ_ALLOWED_HOSTS: api,${FITQ_ALLOWED_HOSTS:-}
      # Without keys the port below is on loopback, so only this machine and this project can call.
      FITQ_LISTEN_WITHOUT_KEYS: "true"
    ports:
      - ${FITQ_PUBLISH_ON:-127.0.0.1}:${FITQ_PORT:-8000}:8000
    x-needs-keys: ${FITQ_PUBLISH_ON:+${FITQ_API_KEYS:?FITQ_PUBLISH_ON needs keys}}
    networks: [default, store]
    healthcheck:
      test: [CMD, python3, -c, "from http.client import *; c = HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
      interval: 10s
      start_period: 30s
      start_interval: 1s

  worker:
    <<: *fitq
    command: [worker, --alive-file, /tmp/fitq-alive]
    environment: *settings
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/fitq-alive -newermt '-10 seconds' | grep -q ."]
      interval: 10s
      start_period: 5m
      start_interval: 1s

  redis:
    image: redis:8-alpine
    user: redis
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
    logging: *logging
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${FITQ_REDIS_MAX_MEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    volumes: ["store:/data"]
    networks: [store]
    healthcheck:
      # While it loads its log, Redis answers with an error but redis-cli still exits with 0.
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 10s
      start_period: 5m
      start_interval: 1s

networks:
  # Other services of the project reach the API, but not Redis.
  store:
    internal: true

volumes:
  store:
