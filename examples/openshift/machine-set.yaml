# More machines for the cluster of install-config.yaml. It can be applied on its own, later.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: demo-infra
  namespace: openshift-machine-api
spec:
  replicas: 2
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: demo
        machine.openshift.io/cluster-api-machine-role: infra
        machine.openshift.io/cluster-api-machine-type: infra
    spec:
      providerSpec:
        value:
          apiVersion: libvirtproviderconfig.k8s.io/v1alpha1
          kind: LibvirtMachineProviderConfig
          domainMemory: 2048
          domainVcpu: 1
          ignition:
            userDataSecret: worker-user-data
          volume:
            poolName: default
            baseVolumeID: /var/lib/libvirt/images/demo-base
          networkInterfaceName: demo
          networkInterfaceAddress: 192.168.126.0/24
          autostart: true
          uri: qemu:///system
