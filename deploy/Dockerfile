# From the root of the checkout: docker build --file deploy/Dockerfile --tag trawl:0.1.0 .

FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked && install --strip target/release/trawl /trawl

# Debian, since script collectors need a shell.
FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/trawl trawl \
    && install --directory --owner trawl --group trawl /var/lib/trawl /srv/trawl
COPY --from=build /trawl /usr/local/bin/trawl
COPY LICENSE /usr/share/doc/trawl/LICENSE
USER 10001:10001
WORKDIR /var/lib/trawl
ENV TRAWL_DATA_DIR=/var/lib/trawl
EXPOSE 7700
ENTRYPOINT ["trawl"]
CMD ["serve"]
