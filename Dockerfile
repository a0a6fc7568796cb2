# docker build --target serving --tag solar-stream:serving .   everything but training
# docker build --tag solar-stream .                            everything, on a CPU or a GPU
ARG BASE=python:3.12-slim

FROM ${BASE} AS wheel
WORKDIR /source
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY solar_stream solar_stream
COPY cli cli
COPY workers workers
RUN python3 -m venv /build && /build/bin/pip wheel --no-deps --wheel-dir /wheel .

FROM ${BASE} AS serving
ENV PATH=/opt/solar-stream/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    HOME=/data \
    NUMBA_CACHE_DIR=/data/kernels \
    SOLAR_STREAM_STORE=/data/store \
    SOLAR_STREAM_LOG_FORMAT=json
COPY deploy/requirements-serving.txt /opt/
RUN python3 -m venv /opt/solar-stream && pip install --requirement /opt/requirements-serving.txt
COPY --from=wheel /wheel /opt/wheel
RUN pip install --no-deps /opt/wheel/*.whl \
    && useradd --uid 10001 --home-dir /data solar \
    && install --directory --owner solar /data
USER 10001
WORKDIR /data
EXPOSE 50051 8080
ENTRYPOINT ["solar-stream"]

FROM serving AS full
USER root
RUN HOME=/root pip install /opt/wheel/*.whl
USER 10001
