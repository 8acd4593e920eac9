# Any Debian-like base with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# Optional parts, such as "images,dask".
ARG EXTRAS=images
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/querypick \
    && /opt/querypick/bin/pip install --no-cache-dir --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}" \
    && /opt/querypick/bin/pip uninstall --yes pip
# The default models, so that a container needs no network.
RUN /opt/querypick/bin/python -m querypick.features.encoders.download /opt/querypick/models \
    && chmod -R a+rX /opt/querypick/models

FROM ${BASE}
COPY --from=build /opt/querypick /opt/querypick
# On all interfaces, the server starts only with a token, client certificates or --allow-anonymous.
# HOME puts the libraries' caches in /tmp, so that nothing else need be writable.
ENV PATH=/opt/querypick/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    QUERYPICK_EMBEDDING_MODEL=/opt/querypick/models/all-MiniLM-L6-v2 \
    QUERYPICK_IMAGE_MODEL=/opt/querypick/models/dinov2-small \
    QUERYPICK_HOST=0.0.0.0 \
    QUERYPICK_HTTP_PORT=50080 \
    QUERYPICK_HEALTH_PORT=50052
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
# gRPC, and JSON over HTTP.
EXPOSE 50051 50080
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["querypick", "health"]
ENTRYPOINT ["querypick"]
CMD ["serve"]
