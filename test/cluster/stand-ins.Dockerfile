# Debian's builds of the images that the chart and the kubelet would pull.
ARG BASE

FROM ${BASE} AS programs
# Debian 12's own nats-server is too old for `sync_interval`.
RUN sed -n 's/ bookworm / trixie /p' /etc/apt/sources.list > /etc/apt/sources.list.d/trixie.list \
  && apt-get update \
  && apt-get install --yes --no-install-recommends --target-release bookworm \
    catatonit docker-registry skopeo \
  && cd /tmp && apt-get download nats-server/trixie && dpkg-deb --extract nats-server_*.deb . \
  && install "$(find usr -type f -path '*bin/nats-server')" /usr/local/bin/ \
  && rm -rf /tmp/* /var/lib/apt/lists/*

FROM programs AS nats
# NATS 2.10.23 to 2.10.29 can start Raft's sender before its account is set, and that server then
# never joins a cluster (docs/faults.md). With one thread, the sender waits its turn.
ENV GOMAXPROCS=1
ENTRYPOINT ["nats-server"]

FROM programs AS registry
ENTRYPOINT ["docker-registry"]

FROM programs AS skopeo
ENTRYPOINT ["skopeo"]

FROM scratch AS pause
COPY --from=programs /usr/bin/catatonit /pause
ENTRYPOINT ["/pause", "-P"]
