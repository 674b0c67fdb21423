# docker build -t feat .
# docker run --rm --gpus all --user "$(id -u):$(id -g)" -v "$PWD:/data" feat run table.csv --target price
#
# Without --gpus it runs on the CPU. docker/build.sh builds and tests it without Docker or a registry.

# CUDA comes from wheels. NVIDIA's own bases refuse to start on GeForce cards with an older driver.
ARG BASE=debian:bookworm-slim

FROM $BASE AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*
# CPU code is compiled for any x86-64 with AVX2, so it can be compiled ahead and is the same on every node.
ENV NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES=+avx2,+fma \
    PATH=/opt/feat/bin:/usr/sbin:/usr/bin:/sbin:/bin

FROM base AS build
ARG PIP_CERT
ARG PIP_INDEX_URL
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN /source/docker/install.sh /opt/feat

FROM base AS final
COPY --from=build /opt/feat /opt/feat
# These have NVIDIA's container runtime bring in the driver.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
RUN --mount=type=bind,source=docker/smoke.sh,target=/smoke.sh sh /smoke.sh
ENTRYPOINT ["feat"]
CMD ["--help"]
