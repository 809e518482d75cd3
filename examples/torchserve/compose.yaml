# TorchServe 0.10.0 loses a worker for good whenever a gRPC caller gives up, and /ping stays Healthy.
#
#   docker compose up -d
#   docker compose run --rm load             # one call whose deadline is too short
#   docker compose exec sidecar sidecar diagnose
name: torchserve

services:
  pause:
    image: busybox:1.37.0
    init: true
    command: [sleep, "2147483647"]
    restart: unless-stopped
    ports:
      - 127.0.0.1:7070:7070 # gRPC
      - 127.0.0.1:8080:8080 # HTTP
      - 127.0.0.1:9911:9911 # the sidecar's page
      - 127.0.0.1:5514:5514/udp # the server's log, from Docker

  server:
    image: pytorch/torchserve:0.10.0-cpu
    entrypoint: [torchserve, --start, --foreground, --ncs]
    command: [--ts-config, /example/config.properties, --model-store, /example/model-store]
    pid: service:pause
    network_mode: service:pause
    restart: unless-stopped
    volumes:
      - ./:/example:ro
    logging:
      driver: syslog
      options:
        syslog-address: udp://127.0.0.1:5514
        syslog-format: rfc5424micro
        mode: non-blocking

  sidecar:
    build: ../..
    image: model-sidecar
    pid: service:pause
    network_mode: service:pause
    cap_add: [SYS_PTRACE]
    restart: unless-stopped
    environment:
      SIDECAR_SYSLOG: 0.0.0.0:5514
    volumes:
      - sidecar-state:/var/lib/sidecar

  load:
    image: grafana/k6:0.54.0
    profiles: [load]
    network_mode: service:pause
    command: [run, --no-usage-report, /example/load.js]
    volumes:
      - ./:/example:ro

volumes:
  sidecar-state:
