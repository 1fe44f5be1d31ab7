# export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
# docker compose -f docker/compose.yaml up --build --scale worker=3
name: rl-platform

x-node: &node
  image: rl-platform
  init: true
  shm_size: 2gb  # holds Ray's object store, which the image keeps within this
  restart: unless-stopped
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?export a secret, such as the output of openssl rand -hex 32}

services:
  head:
    <<: *node
    build: {context: .., dockerfile: docker/Dockerfile}
    command: >-
      ray start --head --block --port=6379 --dashboard-host=0.0.0.0 --dashboard-port=8265
      --num-cpus=${HEAD_CPUS:-2}
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["results:/results"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8265/api/gcs_healthz"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *node
    pull_policy: never  # the head builds the image
    command: ray start --block --address=head:6379 --num-cpus=${WORKER_CPUS:-2}
    depends_on:
      head: {condition: service_healthy}

  serve:  # SERVE_RUN=my-run RLP_TOKEN=... docker compose --profile serve up
    <<: *node
    profiles: [serve]
    pull_policy: never
    command: rlp serve /results/${SERVE_RUN:-my-run} --host 0.0.0.0 --port 8000 --follow
    environment: [RAY_AUTH_TOKEN, RLP_TOKEN]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["results:/results"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [ray_token]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:  # anyone on this machine may look, and there is no account that could change anything
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/training.json
    volumes:
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro

secrets:
  ray_token: {environment: RAY_AUTH_TOKEN}

volumes:
  results:
  metrics:
