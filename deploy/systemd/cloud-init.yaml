## template: jinja
#cloud-config
# Makes a hypervisor of a Debian 13 machine. Replace the NATS URL and the tarball's URL.
# User data can be read from inside the machine, so let nobody else log in there.
package_update: true
packages:
  - curl
  - dnsmasq-base
  - iproute2
  - iputils-ping
  - ipxe-qemu
  - libvirt-daemon-system
  - nodejs
  - ovmf
  - qemu-system-x86
  - qemu-utils
  - swtpm-tools
  - xorriso

write_files:
  - path: /etc/softmetal/softmetal.env
    permissions: '0600'
    content: |
      SOFTMETAL_NATS_URL=tls://host.NAME:PASSWORD@nats.example.com:4222
      SOFTMETAL_BIND={{ ds.meta_data.local_ipv4 }}

runcmd:
  - set -e
  - mkdir -p /opt/softmetal
  - curl --fail --location --output /run/softmetal.tgz https://files.example.com/softmetal.tgz
  - tar --extract --strip-components=1 --no-same-owner --file /run/softmetal.tgz --directory /opt/softmetal
  - ln -s /opt/softmetal/bin/softmetal /usr/local/bin/
  - cp /opt/softmetal/deploy/systemd/*.service /etc/systemd/system/
  - systemctl enable --now --no-block softmetal-host-agent softmetal-bmc-gateway
