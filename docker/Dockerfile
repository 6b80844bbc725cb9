# docker build --file docker/Dockerfile --tag goeswith .

FROM rust:1.100-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends cmake
WORKDIR /src
COPY . .
RUN cargo build --release --locked && strip -o /goeswith target/release/goeswith && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /goeswith /usr/local/bin/goeswith
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV GOESWITH_DATA_DIR=/data XDG_CACHE_HOME=/data/cache GOESWITH_HTTP__LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/goeswith"]
CMD ["serve"]
