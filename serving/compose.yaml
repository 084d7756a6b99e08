# MODEL_BASE="$PWD/out/serving" docker compose -f serving/compose.yaml up --wait
name: translator

services:
  translator:
    build: .
    image: translator-serving
    platform: linux/amd64 # the stock image has no other
    ports:
      # Neither port has authentication, and the gRPC one can make the server load any graph.
      - "127.0.0.1:${GRPC_PORT:-8500}:8500"
      - "127.0.0.1:${REST_PORT:-8501}:8501"
    volumes:
      - type: bind
        source: ${MODEL_BASE:?set MODEL_BASE to the absolute path of the numbered versions}
        target: /models/translator
        read_only: true
        bind:
          create_host_path: false # with an empty directory the server would wait for ever
    init: true # the image's entry script does not pass signals on
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
