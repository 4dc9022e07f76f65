# From the repository's top: docker build -f deploy/Dockerfile -t usher .
FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /usher ./cmd/usher

FROM debian:bookworm-slim
# Chromium's sandbox uses user namespaces, which seccomp.json permits, so nothing here is setuid.
# curl is for health checks: the server listens on loopback, where only the container can ask.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates chromium curl fonts-liberation tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 7717 --user-group --home-dir /var/lib/usher --shell /usr/sbin/nologin usher \
 && install -d -o usher -g usher -m 700 /var/lib/usher \
 && install -d -o usher -g usher -m 755 /run/agent
COPY --from=build /usher /usr/local/bin/usher
COPY deploy/sidecar.sh /usr/local/bin/usher-sidecar

USER 7717:7717
ENV USHER_HOME=/var/lib/usher/home USHER_PASSPHRASE_FILE=/run/secrets/passphrase
VOLUME /var/lib/usher
EXPOSE 7717
HEALTHCHECK --interval=10s --start-period=60s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:7717/healthz"]
# Chromium leaves orphans, which process 1 must reap. tini signals usher alone, so the browsers last through a drain.
ENTRYPOINT ["tini", "--"]
CMD ["usher-sidecar"]
