# One host with Kafka, to try things on: docker compose --file deploy/compose.yaml up
name: solar-stream

x-solar-stream: &solar-stream
  image: solar-stream
  build: ..
  volumes: ["store:/data"]

services:
  kafka:
    image: apache/kafka:4.1.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      timeout: 20s
      start_period: 60s
    restart: unless-stopped

  init:
    <<: *solar-stream
    entrypoint: [sh, -c]
    command: ["test -e /data/store/config.json || solar-stream init --kafka kafka:9092"]
    depends_on:
      kafka: {condition: service_healthy}

  search:
    <<: *solar-stream
    # Only this machine can reach the ports. Before you open them, replace --allow-anonymous by --keys.
    command: [up, --listen, "0.0.0.0:50051", --console-listen, "0.0.0.0:8080", --allow-anonymous]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8080/health/ready")
      start_period: 3m
    init: true
    stop_grace_period: 70s # For the trainer's last checkpoint.
    restart: unless-stopped

volumes:
  kafka:
  store:
