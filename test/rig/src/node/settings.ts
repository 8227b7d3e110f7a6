export const POD_SUBNET = '10.244.0.0/24';

interface NodeFacts {
  dir: string;
  address: string;
  kubeconfig: string;
  registry: string;
}

/** The daemons' files, by name. */
export function settingsFor({ dir, address, kubeconfig, registry }: NodeFacts) {
  return {
    'containerd.toml': `
      version = 2
      disabled_plugins = ["io.containerd.internal.v1.opt"]
      [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "${registry}/pause:test"
        restrict_oom_score_adj = true
        # Its profile would be loaded into the machine's kernel.
        disable_apparmor = true
        cni = { bin_dir = "/usr/lib/cni", conf_dir = "${dir}/cni" }
        registry.mirrors."${registry}".endpoint = ["http://${registry}"]
    `,
    // Routed, so that Services work without the kernel's br_netfilter.
    'cni/pods.conflist': JSON.stringify({
      cniVersion: '0.4.0',
      name: 'pods',
      plugins: [
        {
          type: 'ptp',
          ipMasq: true,
          ipam: { type: 'host-local', subnet: POD_SUBNET, routes: [{ dst: '0.0.0.0/0' }] },
        },
      ],
    }),
    Corefile: `. {
      bind ${address}
      kubernetes cluster.local {
        kubeconfig ${kubeconfig}
      }
    }`,
    'kubelet.json': JSON.stringify({
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
      clusterDNS: [address],
      clusterDomain: 'cluster.local',
      resolvConf: '',
      protectKernelDefaults: true,
      oomScoreAdj: 0,
      failSwapOn: false,
      volumePluginDir: '/var/lib/flex',
      // How full the developer's disk is must not decide a test.
      evictionHard: { 'memory.available': '1Mi' },
      imageGCHighThresholdPercent: 100,
    }),
  };
}
