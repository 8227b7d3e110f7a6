# No image is published: build it from the Dockerfile, and push it where your Nodes can pull.
image:
  repository: localhost/softmetal
  # Default: the chart's appVersion.
  tag: ''

# Replaces the registry of every image, such as registry.example.com:5000/mirror.
imageRegistry: ''
imagePullPolicy: IfNotPresent
imagePullSecrets: []

logLevel: info

clusterKey:
  # A Secret with the key `cluster.key`. Default: one is generated, and kept for good.
  existingSecret: ''
  # Raise this by one to rotate a generated key.
  version: 1
  # Only for an upgrade from the first release where Helm cannot look objects up.
  onHosts: false

# Where every pod runs, except those under `hosts`.
nodeSelector: {}
tolerations: []

scheduler:
  replicas: 1
  env: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }

annotator:
  # Lets a Fleet or Vino name Secrets and ConfigMaps in other namespaces.
  allowCrossNamespaceReferences: false
  # For fleets that name none: ipmi, redfish, redfish-virtualmedia or redfish-uefihttp.
  bmcScheme: redfish
  env: []
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }

# The hypervisors: where the agent, the gateway and libvirt run.
hosts:
  # Default: the Nodes labelled softmetal.dev/host=true.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ''
  stateDir: /var/lib/softmetal
  redfishPort: 8443

agent:
  accel: auto
  reservedMemory: 1Gi
  # Probes and metrics, on the Node's address.
  opsPort: 9623
  env: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }

gateway:
  # Redfish over plain HTTP. 0 for none.
  redfishHttpPort: 0
  # A kubernetes.io/tls Secret for Redfish. Default: certificates from the cluster key.
  tlsSecret: ''
  opsPort: 9624
  env: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }

libvirt:
  # host: the one that each Node runs. chart: one in a DaemonSet, which no upgrade restarts.
  mode: host
  # With `host`: the Node's folder of libvirt's sockets.
  socketDir: /run/libvirt
  # The rest is for `chart`. The image is the Dockerfile's target `libvirt`.
  image:
    repository: localhost/softmetal-libvirt
    tag: '1'
  # The Node's folder for definitions and disks.
  dataDir: /var/lib/softmetal-libvirt
  # How much of each page size the machines of one Node may use, such as { 1Gi: 64Gi }.
  hugepages: {}
  # Lets machines have VFs. Each Node must have loaded the module vfio-pci.
  vfio: false
  # The machines run inside this pod, so a limit applies to all of them together.
  resources:
    requests: { cpu: 100m, memory: 256Mi }

nats:
  # A Secret whose key `url` names a NATS of your own, with its login. The chart then runs none.
  externalSecret: ''
  # A Secret with the key `password`, for the chart's NATS. Default: one is generated.
  passwordSecret: ''
  # A Secret with the agents' login: `password`, or `url` for your own NATS. Default: one is generated.
  hostSecret: ''
  tls:
    enabled: true
    # A Secret with `tls.crt`, `tls.key` and `ca.crt`. Default: one is generated.
    existingSecret: ''
  image:
    repository: docker.io/library/nats
    tag: 2.15.1-alpine
  # 1 or 3 servers. Each stream has as many copies, in your own NATS too. Fixed at installation.
  replicas: 1
  storage:
    size: 2Gi
    className: ''
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 1Gi }

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

networkPolicy:
  enabled: false
  # Who may reach NATS besides the chart's pods. The agents come from their Nodes' addresses.
  natsClientCIDRs: []

dashboard:
  enabled: true
  # Use '::' in a cluster that has only IPv6.
  bind: 0.0.0.0
  # A Secret with the keys token and read-only-token. Default: generated.
  tokenSecret: ''
  # A kubernetes.io/tls Secret for the pod. Default: a self-signed certificate, new at each start.
  tlsSecret: ''
  ingress:
    enabled: false
    host: ''
    className: ''
    tlsSecret: ''
    annotations: {}
  env: []
  resources:
    requests: { cpu: 20m, memory: 96Mi }
    limits: { memory: 1Gi }

# Simulated hosts, all in one pod that needs no privileges.
simulator:
  # How many default hosts. There is no pod while this is 0 and hostsConfigMap is empty.
  hosts: 0
  # In place of hosts: a ConfigMap with a hosts file under the key hosts.yaml.
  hostsConfigMap: ''
  storage:
    size: 2Gi
    className: ''
  # These two are for each of its two containers.
  env: []
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 2Gi }

# An image registry, for sites with no internet. It asks for no login.
registry:
  enabled: false
  image:
    repository: docker.io/library/registry
    tag: 3.0.0
  storage:
    size: 20Gi
    className: ''
  service:
    type: ClusterIP
    port: 5000
  ingress:
    enabled: false
    host: ''
    className: ''
    tlsSecret: ''
    annotations: {}
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }

# A Job that copies images into that registry, each under its own path and tag.
mirror:
  # Such as quay.io/metal3-io/ironic:v31.0.0. There is no Job while this is empty.
  images: []
  sourceTlsVerify: true
  # A kubernetes.io/dockerconfigjson Secret, for sources that want a login.
  authSecret: ''
  image:
    repository: quay.io/skopeo/stable
    tag: v1.20.0
  env: []
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }
