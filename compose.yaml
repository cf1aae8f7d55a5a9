# First, once: docker compose run --rm broker init
name: waybill

services:
  broker:
    build: .
    # Plain HTTP is safe only because the port is published on loopback alone.
    # To reach it from elsewhere, put a proxy that ends TLS in front.
    command: ["serve", "--host", "0.0.0.0", "--behind-proxy"]
    ports:
      - "127.0.0.1:7420:7420"
    volumes:
      - home:/var/lib/waybill
      # Never put this back with a copy of the home: it is how the broker notices one.
      - checkpoints:/var/lib/waybill.checkpoints
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
    # The broker takes up to 30 s to finish the requests under way.
    stop_grace_period: 45s
    healthcheck:
      test: ["CMD", "node", "-e", "fetch('http://127.0.0.1:7420/healthz').then(r => process.exit(+!r.ok))"]
      interval: 30s
      start_period: 10s

volumes:
  home:
  checkpoints:
