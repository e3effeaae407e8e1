# The service and a durable Redis. docs/deployment.md says how to start them.
name: holdoutguard

services:
  api:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      HOLDOUTGUARD_REDIS_URL: redis://:${REDIS_PASSWORD:?set it to the output of openssl rand -hex 24}@redis:6379
    ports:
      - 127.0.0.1:8470:8470
    volumes:
      - secrets:/var/lib/holdoutguard # the sealing key, kept apart from the data
    networks: [default, store]
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 20s
    restart: unless-stopped

  redis:
    image: redis:7.2
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save # no snapshots, which would keep retired labels
      - ""
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - ledgers:/data
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  secrets:
  ledgers:
