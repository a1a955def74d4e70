# The whole cluster on one machine: `make .env`, then `docker compose up -d`. See docs/compose.md.
name: stallwatch

x-stallwatch: &stallwatch
  build: .
  init: true
  cap_drop: [ALL]
  env_file: .env # any further STALLWATCH_* setting
  environment:
    STALLWATCH_HOST: 0.0.0.0
    STALLWATCH_TOKEN: ${STALLWATCH_TOKEN:?run make .env}
    STALLWATCH_REDACTION_KEY: ${STALLWATCH_REDACTION_KEY:?run make .env}
    STALLWATCH_KAFKA: kafka:19092
    STALLWATCH_DATABASE: postgresql://stallwatch@postgres/stallwatch
    PGPASSWORD: ${POSTGRES_PASSWORD:?run make .env} # not in the URL, where it would need escaping

x-server: &server
  restart: unless-stopped
  logging: { driver: local } # it rotates

x-role: &role
  <<: [*stallwatch, *server]
  stop_grace_period: 25s
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 90s

services:
  gateway:
    <<: *role
    command: [gateway, --port, "7447"]
    ports: ["127.0.0.1:7447:7447"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7447/healthz')"]

  # Named, not scaled: a replica that dies would leave Prometheus's list of targets, and page nobody.
  worker-1:
    <<: *role
    command: [worker, --port, "7451"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7451/healthz')"]

  worker-2:
    <<: *role
    command: [worker, --port, "7452"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7452/healthz')"]

  scheduler:
    <<: *role
    command: [scheduler, --port, "7449"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7449/healthz')"]

  # Writes the files of Prometheus, Alertmanager and Grafana, and ends.
  provision:
    <<: *stallwatch
    user: "65534" # nobody, as Prometheus and Alertmanager are: only its owner can read a file with a secret
    working_dir: /
    command:
      - dashboards
      - export
      - --out=/etc/opt/stallwatch
      - --target=gateway:7447
      - --target=worker-1:7451
      - --target=worker-2:7452
      - --target=scheduler:7449
      - --prometheus=prometheus:9090
      - --alertmanager=alertmanager:9093
    volumes: ["exported:/etc/opt/stallwatch"]

  demo:
    <<: *stallwatch
    profiles: [demo]
    command: [demo, "--to=http://gateway:7447", --rounds=10, --every=20]
    depends_on:
      gateway: { condition: service_healthy }
      prometheus: { condition: service_healthy }

  kafka:
    <<: *server
    image: apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 20s # each check starts a JVM
      timeout: 20s

  postgres:
    <<: *server
    image: postgres:18.6
    environment:
      POSTGRES_USER: stallwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *check
      # Over TCP: the server that sets the database up answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=stallwatch]

  prometheus:
    <<: *server
    image: prom/prometheus:v3.16.0
    working_dir: /prometheus
    command:
      - --config.file=/etc/opt/stallwatch/prometheus/prometheus.yml
      - --web.user-assets=/etc/opt/stallwatch/prometheus/assets
      - --web.external-url=${PROMETHEUS_URL:-http://127.0.0.1:9090}
      - --web.route-prefix=/
      - --storage.tsdb.path=data
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus:/prometheus", "exported:/etc/opt/stallwatch:ro"]
    depends_on: &provisioned
      provision: { condition: service_completed_successfully, restart: true }
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *server
    image: prom/alertmanager:v0.34.2
    working_dir: /alertmanager
    command:
      - --config.file=/etc/opt/stallwatch/alertmanager/alertmanager.yml
      - --web.external-url=${ALERTMANAGER_URL:-http://127.0.0.1:9093}
      - --web.route-prefix=/
      - --storage.path=data
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["alertmanager:/alertmanager", "exported:/etc/opt/stallwatch:ro"]
    depends_on: *provisioned
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:13.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make .env}
      GF_PATHS_PROVISIONING: /etc/opt/stallwatch/grafana/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/opt/stallwatch/grafana/dashboards/stallwatch-fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["grafana:/var/lib/grafana", "exported:/etc/opt/stallwatch:ro"]
    depends_on: *provisioned
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  alertmanager:
  exported:
  grafana:
  kafka:
  postgres:
  prometheus:
