# Run deploy/secrets.sh first: without its files, NATS and the curator refuse to start.
name: alphalode

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  ALPHALODE_NATS_URL: nats://nats:4222
  ALPHALODE_MONITOR: 127.0.0.1:8080

x-service: &service
  <<: *hardened
  image: alphalode:0.2.0
  pull_policy: never
  stop_grace_period: 30s
  depends_on: [nats]
  networks: [bus]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    timeout: 8s
    start_period: 60s

x-worker: &worker
  <<: *service
  volumes: [/var/lib/alphalode, /tmp]
  environment:
    <<: *environment
    ALPHALODE_URL: http://curator:7443
    ALPHALODE_MODELS: '{"${MODEL_URL:-http://vllm:8000/v1}": "ALPHALODE_MODEL_KEY"}'

x-model-caller: &model-caller
  <<: *worker
  networks: [bus, model]

services:
  nats:
    <<: *hardened
    image: nats:2.11-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    user: "10001:10001"
    env_file: [{path: deploy/secrets/nats.env, required: false}]
    volumes: ["./deploy/k8s/base/nats.conf:/etc/nats/nats.conf:ro"]
    tmpfs: [/tmp] # the log is the truth, so the bus holds nothing to keep
    networks: [bus]

  curator:
    <<: *service
    build: .
    pull_policy: build
    command: [serve, curator]
    env_file: [{path: deploy/secrets/curator.env, required: false}]
    environment:
      <<: *environment
      ALPHALODE_MONITOR: 0.0.0.0:8080
      ALPHALODE_LISTEN: 0.0.0.0:7443
      ALPHALODE_PLAINTEXT: "true" # the port is published on loopback alone
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4317
    ports: ["127.0.0.1:7443:7443", "127.0.0.1:9464:8080"]
    volumes: ["log:/var/lib/alphalode", /tmp]
    networks: [bus, front]

  ingest:
    <<: *model-caller
    command: [serve, ingest]
    env_file:
      - {path: deploy/secrets/ingest.env, required: false}
      - &model-key {path: deploy/secrets/model.env, required: false}

  planner:
    <<: *model-caller
    command: [serve, planner]
    env_file: [{path: deploy/secrets/planner.env, required: false}, *model-key]

  proposer:
    <<: *model-caller
    command: [serve, proposer]
    env_file: [{path: deploy/secrets/proposer.env, required: false}, *model-key]

  gate:
    <<: *model-caller
    command: [serve, gate]
    env_file: [{path: deploy/secrets/gate.env, required: false}, *model-key]

  evaluator:
    <<: *worker
    command: [serve, evaluator]
    env_file: [{path: deploy/secrets/evaluator.env, required: false}]
    volumes: ["evaluator-cache:/var/lib/alphalode", /tmp] # replicas share kernels and mapped bars

  jaeger:
    <<: *hardened
    image: jaegertracing/jaeger:2.11.0
    ports: ["127.0.0.1:16686:16686"]
    tmpfs: [/tmp]
    networks: [front]

  vllm:
    profiles: [gpu]
    image: vllm/vllm-openai:v0.35.0
    restart: unless-stopped
    command:
      - ${MODEL:-openai/gpt-oss-120b}
      - --tensor-parallel-size=${GPUS:-2}
      - --max-model-len=65536
      - '--structured-outputs-config={"backend": "xgrammar", "disable_any_whitespace": true}'
    env_file: [{path: deploy/secrets/vllm.env, required: false}]
    environment: {VLLM_NO_USAGE_STATS: "1"}
    shm_size: 16gb
    volumes: ["models:/root/.cache"]
    networks: [model]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

networks:
  bus: {internal: true}
  model: {}
  front: {}

volumes:
  log: {}
  evaluator-cache: {}
  models: {}
