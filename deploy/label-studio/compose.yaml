# Label Studio, the selection service and the connector. docs/label-studio.md gives the steps.
name: querypick-label-studio

services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    ports:
      - 127.0.0.1:8080:8080
    environment:
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    volumes:
      - label-studio-data:/label-studio/data
    restart: unless-stopped

  querypick:
    build: ../..
    ports:  # for programs on this machine, which need the token too
      - 127.0.0.1:50051:50051
      - 127.0.0.1:50080:50080
    environment:
      QUERYPICK_HOST: 0.0.0.0  # reachable by the connector
      QUERYPICK_HTTP_PORT: "50080"
      QUERYPICK_TOKEN: &token ${QUERYPICK_TOKEN:?set it to a long random string}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped

  connector:
    # Its token and project exist only once someone has signed up, so a plain `up` leaves it out.
    profiles: [connector]
    build: ../..
    command: [label-studio, sync, --watch]
    environment:
      LABEL_STUDIO_URL: http://label-studio:8080
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:-}
      QUERYPICK_PROJECT: ${QUERYPICK_PROJECT:-}
      QUERYPICK_SERVER: querypick:50051
      QUERYPICK_TOKEN: *token
      # Both tokens stay on this file's own network. Remove this line if you point either address elsewhere.
      QUERYPICK_ALLOW_PLAINTEXT_TOKEN: "true"
    depends_on: [label-studio, querypick]  # it waits for both by itself
    healthcheck:
      disable: true  # the image's check is for the server
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  label-studio-data:
