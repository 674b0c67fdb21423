# docker build -t feat .
# docker run --rm --gpus all --user "$(id -u):$(id -g)" -v "$PWD:/data" feat run table.csv --target price
#
# Without --gpus it runs on the CPU. The image has not been built yet: see docs/clusters.md.

FROM nvidia/cuda:12.6.3-base-ubuntu24.04 AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*
# CPU code is compiled for any x86-64 with AVX2, so it can be compiled ahead and is the same on every node.
ENV NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES=+avx2,+fma \
    PATH=/opt/feat/bin:$PATH

FROM base AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN /source/docker/install.sh /opt/feat

FROM base AS final
COPY --from=build /opt/feat /opt/feat
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
RUN --mount=source=docker/smoke.sh,target=/smoke.sh sh /smoke.sh
ENTRYPOINT ["feat"]
CMD ["--help"]
