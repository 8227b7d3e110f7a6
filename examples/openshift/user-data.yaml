# The Secrets that the machines' Ignition configs come from.
apiVersion: v1
kind: Secret
metadata: { name: master-user-data, namespace: openshift-machine-api }
stringData:
  userData: '{"ignition":{"version":"3.2.0"}}'
---
apiVersion: v1
kind: Secret
metadata: { name: worker-user-data, namespace: openshift-machine-api }
stringData:
  userData: '{"ignition":{"version":"3.2.0"}}'
