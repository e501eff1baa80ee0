# A base image with wasmcrawl, Python and pip, and no compiler:
#
#     docker build -t wasmcrawl .
#
# docs/every-night.md shows how a project builds on it.
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
WORKDIR /source
COPY . .
RUN scripts/wheel

FROM python:3.13-slim-bookworm
RUN --mount=from=build,source=/source/target/wheels,target=/wheels pip install --no-cache-dir /wheels/*.whl
WORKDIR /project
CMD ["wasmcrawl", "--help"]
