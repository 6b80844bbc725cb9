# goeswith with Kafka, PostgreSQL, Qdrant, Prometheus and Grafana, on one machine. Ports open on loopback only.
#
#   cd docker
#   for name in READ_TOKEN WRITE_TOKEN SERVICE_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done > .env
#   docker compose up --build

name: goeswith

services:
  goeswith:
    build: { context: .., dockerfile: docker/Dockerfile }
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["goeswith:/data"]
    environment:
      GOESWITH_HTTP__READ_TOKEN: ${READ_TOKEN:?see the top of compose.yaml}
      GOESWITH_HTTP__WRITE_TOKEN: ${WRITE_TOKEN:?see the top of compose.yaml}
      GOESWITH_KAFKA__BROKERS: kafka:19092
      GOESWITH_KAFKA__DEAD_LETTER_TOPIC: goeswith.rejects
      GOESWITH_CATALOG__URL: postgres://goeswith:${SERVICE_PASSWORD:?see the top of compose.yaml}@postgres/goeswith
      GOESWITH_QDRANT__URL: http://qdrant:6334
      GOESWITH_QDRANT__API_KEY: ${SERVICE_PASSWORD}
      GOESWITH_LOG__FORMAT: json
    depends_on: [kafka, postgres, qdrant]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: goeswith
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD}

  qdrant:
    image: qdrant/qdrant:v1.18.3
    restart: unless-stopped
    ports: ["127.0.0.1:6333:6333"]
    volumes: ["qdrant:/qdrant/storage"]
    environment:
      QDRANT__SERVICE__API_KEY: ${SERVICE_PASSWORD}
      QDRANT__TELEMETRY_DISABLED: "true"

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${SERVICE_PASSWORD}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/goeswith.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/goeswith.json:ro

secrets:
  read_token: { environment: READ_TOKEN }

volumes:
  goeswith:
  kafka:
  postgres:
  qdrant:
  prometheus:
