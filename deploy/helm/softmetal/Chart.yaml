apiVersion: v2
name: softmetal
description: Virtual bare metal on libvirt, as fleets of machines with Redfish and IPMI
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.27.0-0'
keywords: [libvirt, redfish, ipmi, metal3]
