# Two small machines on a private network. They fit 2 cores and 4 GiB, and need no KVM.
apiVersion: softmetal.dev/v1
kind: Fleet
metadata:
  name: lab
spec:
  networks:
    - name: pxe
      mode: isolated
      subnet: 192.168.111.0/24
      range: { start: 192.168.111.20, end: 192.168.111.200 }
      macPrefix: '06:42:42:00:00:00'
  machineSets:
    - name: worker
      replicas: 2
      vcpus: 1
      memory: 512Mi
      vnc: true # a screen, which the dashboard shows
      disks:
        - size: 1Gi
      interfaces:
        - { name: eth0, network: pxe }
