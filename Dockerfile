# The services:                    docker build --tag softmetal .
# The libvirtd that a chart runs:  docker build --tag softmetal-libvirt --target libvirt .

# Debian with Node 20.19 or later, and npm.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM ${BASE} AS libvirt
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    dmidecode dnsmasq-base iproute2 iptables ipxe-qemu libvirt-clients libvirt-daemon \
    libvirt-daemon-driver-qemu ovmf qemu-system-x86 qemu-utils seabios swtpm swtpm-tools \
    # From Debian 13 on, these are packages of their own. A pattern is no error where nothing matches.
    '?exact-name(libvirt-daemon-driver-network)' '?exact-name(libvirt-daemon-driver-storage)' \
  && rm -rf /var/lib/apt/lists/* \
  # Debian makes these in libvirt-daemon-system, which would bring systemd and polkit along.
  && groupadd --system --force kvm \
  && groupadd --system --gid 64055 libvirt-qemu \
  && useradd --system --uid 64055 --gid libvirt-qemu --groups kvm libvirt-qemu
COPY deploy/libvirt/ /opt/libvirt/
ENTRYPOINT ["/opt/libvirt/run"]

FROM ${BASE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
COPY apps/annotator/package.json apps/annotator/
COPY apps/bmc-gateway/package.json apps/bmc-gateway/
COPY apps/cli/package.json apps/cli/
COPY apps/dashboard/package.json apps/dashboard/
COPY apps/host-agent/package.json apps/host-agent/
COPY apps/pages/package.json apps/pages/
COPY apps/scheduler/package.json apps/scheduler/
RUN npm ci --include=dev --ignore-scripts && npm cache clean --force
COPY . .
RUN node_modules/.bin/tsx tools/build.ts \
  && mkdir /out && cp -r bin dist package.json LICENSE /out/

FROM ${BASE} AS softmetal
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends iproute2 iputils-ping xorriso \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/softmetal/bin/softmetal /usr/local/bin/softmetal
COPY --from=build /out /opt/softmetal
USER 65532:65532
ENTRYPOINT ["softmetal"]
