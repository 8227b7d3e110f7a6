# softmetal apply -f examples/openshift --cluster-id demo --wait
# The host needs the volume /var/lib/libvirt/images/demo-base, such as a CoreOS image.
apiVersion: v1
baseDomain: example.test
metadata:
  name: demo
controlPlane:
  name: master
  replicas: 1
compute:
  - name: worker
    replicas: 1
networking:
  machineNetwork:
    - cidr: 192.168.126.0/24
platform:
  libvirt:
    URI: qemu:///system
pullSecret: '{"auths":{}}'
