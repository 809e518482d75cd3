# Debian, not Alpine: py-spy has no wheel for musl.
FROM python:3.11.11-slim-bookworm AS build
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source

FROM python:3.11.11-slim-bookworm
COPY --from=build /wheels /source/requirements.lock /wheels/
RUN pip install --no-cache-dir --constraint /wheels/requirements.lock /wheels/*.whl \
    && mkdir -m 1777 /var/lib/sidecar
# A program that its user cannot read is not dumpable from its first instruction, so a server with
# our uid cannot reach this container's tokens through /proc, even while we start.
RUN chmod 711 /usr/local/bin/python /usr/local/bin/py-spy

# Beyond loopback the token applies. `sidecar token` prints it.
ENV SIDECAR_LISTEN=0.0.0.0:9911 SIDECAR_STATE_DIR=/var/lib/sidecar
EXPOSE 9911
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/${SIDECAR_LISTEN##*:} && printf 'GET /healthz HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 && head -n1 <&3 | grep -q ' 200 '"]

ENTRYPOINT ["sidecar"]
CMD ["watch", "--supervise"]
