# Put POSTGRES_PASSWORD, TIMEZONE, LATITUDE and LONGITUDE in .env, then: docker compose up --build --detach
name: traycast

x-logging: &logging
  driver: local

x-settings: &settings
  TRAYCAST_DATABASE_URL: postgresql://traycast@database/traycast
  # Beside the URL, where it needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  TRAYCAST_DISK_PATH: /database
  TRAYCAST_HEARTBEAT_FILE: /tmp/heartbeat
  TRAYCAST_KEEP_FRAMES_DAYS: ${TRAYCAST_KEEP_FRAMES_DAYS:-}
  TRAYCAST_NIGHT_AT: ${TRAYCAST_NIGHT_AT:-}
  TRAYCAST_RESERVE_GB: ${TRAYCAST_RESERVE_GB:-}
  TRAYCAST_RETRAIN_DAYS: ${TRAYCAST_RETRAIN_DAYS:-}
  TRAYCAST_WEBHOOK_URL: ${TRAYCAST_WEBHOOK_URL:-}

x-traycast: &traycast
  build: .
  environment: *settings
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  volumes:
    # Only to see how full its disk is. The files in it are closed to Traycast's user.
    - database:/database:ro
    - backups:/backups

x-running: &running
  <<: *traycast
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate:
      condition: service_completed_successfully
  healthcheck: &heartbeat
    # The process touches this file every 10 seconds, for as long as the database answers it.
    test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
    interval: 15s
    timeout: 10s
    start_period: 60s

services:
  database:
    image: postgres:17
    command:
      - postgres
      - --shared_buffers=256MB
      - --work_mem=32MB
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      - --max_locks_per_transaction=1024
      - --log_min_error_statement=panic
    environment:
      POSTGRES_USER: traycast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
      POSTGRES_INITDB_ARGS: --data-checksums --encoding=UTF8 --locale=C
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 512mb
    restart: unless-stopped
    stop_grace_period: 2m
    logging: *logging
    healthcheck:
      # Over TCP, because the server that first makes the database answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=traycast]
      interval: 5s
      timeout: 5s
      start_period: 2m

  migrate:
    <<: *traycast
    command:
      - traycast
      - init
      - --timezone=${TIMEZONE:?set TIMEZONE in .env, as in Europe/Amsterdam}
      - --latitude=${LATITUDE:?set LATITUDE in .env}
      - --longitude=${LONGITUDE:?set LONGITUDE in .env}
    depends_on:
      database:
        condition: service_healthy

  api:
    <<: *running
    command: [traycast, serve, --api-only, --host=0.0.0.0, --port=8000]
    ports:
      - ${LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *heartbeat
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health", trust_env=False).raise_for_status()

  worker:
    <<: *running
    command: [traycast, worker]
    deploy:
      replicas: ${WORKERS:-2}

  scheduler:
    <<: *running
    command: [traycast, scheduler]

volumes:
  database:
  backups:
