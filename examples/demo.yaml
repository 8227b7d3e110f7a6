# A rack for `npm run demo`, whose hosts are simulated. It needs no root and no libvirt.
apiVersion: softmetal.dev/v1
kind: Fleet
metadata: { name: demo }
spec:
  hostSelector:
    matchLabels: { softmetal.dev/simulated: 'true' }
  cpuExclude: 0-1,64-65
  networks:
    - { name: pxe, subnet: 192.168.130.0/24 }
    - { name: fast, mode: sriov, physicalFunctions: [ens1f0, ens2f0] }
  machineSets:
    - name: control
      replicas: 3
      spreadBy: host
      vcpus: 8
      memory: 32Gi
      disks: [{ size: 240Gi, bus: nvme }]
      interfaces: [{ name: eth0, network: pxe }]
      power: on
    - name: worker
      replicas: 8
      spreadBy: host
      vcpus: 16
      memory: 32Gi
      cpuPolicy: dedicated
      hugepages: 1Gi
      disks: [{ size: 480Gi, bus: scsi }, { size: 480Gi, bus: scsi }]
      interfaces: [{ name: eth0, network: pxe }, { name: eth1, network: fast }]
    - name: dell
      vcpus: 4
      memory: 16Gi
      disks: [{ size: 240Gi }]
      interfaces: [{ name: eth0, network: pxe }]
      bmc: { vendor: dell, powerOnDelay: 5s }
