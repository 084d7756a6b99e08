# Stock TF Serving with this project's settings.
#
#   docker build -t translator serving                                     # mount the versions
#   docker build -t translator --build-context model=out/serving serving   # or build them in

# Empty, unless --build-context replaces it.
FROM scratch AS model

# An export needs a server at least as new as the TensorFlow that wrote it.
FROM tensorflow/serving:2.21.0@sha256:b09456481317351201fbe0b3c5954273e1b697b4a4a7834dc56f01731137a529

ENV MODEL_NAME=translator
COPY --chmod=755 config/ /etc/translator/
COPY --chmod=755 model-available /usr/local/bin/
COPY --from=model --chown=65534:65534 / /models/translator/
USER 65534:65534

HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["model-available"]
ENTRYPOINT ["/usr/bin/tf_serving_entrypoint.sh", \
    "--enable_batching=true", \
    "--batching_parameters_file=/etc/translator/batching.config", \
    "--monitoring_config_file=/etc/translator/monitoring.config", \
    "--enable_grpc_healthcheck_service=true", \
    "--enable_profiler=false", \
    "--rest_api_timeout_in_ms=120000", \
    "--rest_api_num_threads=128", \
    "--grpc_max_threads=128"]
