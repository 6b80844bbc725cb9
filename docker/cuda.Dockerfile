# docker build --file docker/cuda.Dockerfile --tag goeswith:cuda .
# docker run --rm --gpus all goeswith:cuda bench

FROM rust:1.100-bookworm AS rust

FROM nvidia/cuda:13.0.1-cudnn-devel-ubuntu24.04 AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates cmake make perl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH CUDA_HOME=/usr/local/cuda
# The oldest card to run on: 75 for a T4, 80 for an A100, 89 for an L4. From 90, an H100, it runs on that kind only.
ARG CUDA_COMPUTE_CAP=80
WORKDIR /src
COPY . .
RUN scripts/build-cuda /goeswith

FROM nvidia/cuda:13.0.1-cudnn-runtime-ubuntu24.04
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 /data
COPY --from=build /goeswith /usr/local/bin/goeswith
USER 65532:65532
ENV GOESWITH_DATA_DIR=/data XDG_CACHE_HOME=/data/cache CUDA_CACHE_PATH=/data/cache/cuda GOESWITH_HTTP__LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["goeswith"]
CMD ["serve"]
