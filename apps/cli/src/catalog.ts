import type { Command } from 'commander';

export interface Entry {
  summary: string;
  /** Command lines, without the leading "softmetal". */
  examples: string[];
  /** This is absent for a command that main.ts hands to a service's bundle. */
  load?: () => Promise<Command>;
}

/** Every command, by the heading that it has in the help. Only the one that is run is loaded. */
export const CATALOG: Record<string, Record<string, Entry>> = {
  Fleets: {
    apply: {
      summary: 'create a fleet, or change one',
      examples: [
        'apply -f lab.yaml --wait',
        'apply -f lab.yaml --dry-run',
        'apply -f install-config.yaml --cluster-id test-x7k2p',
        'apply -f lab.yaml --timeout 10m --notify "$HEAT_URL" --notify-token "$HEAT_TOKEN"',
      ],
      load: async () => (await import('./commands/apply')).apply,
    },
    plan: {
      summary: "show where a fleet's machines would go; needs no running service",
      examples: ['plan -f lab.yaml --hosts hosts.yaml', 'plan -f lab/ --hosts hosts.yaml -o json'],
      load: async () => (await import('./commands/plan')).plan,
    },
    get: {
      summary:
        "list fleets, machines, hosts or quirks, or print a machine's credentials, the CA or the dashboard's link",
      examples: [
        'get machines -o wide',
        'get m -l role=worker --watch',
        'get fleet lab -n ci -o yaml',
        'get credentials lab-worker-0',
      ],
      load: async () => (await import('./commands/get')).get,
    },
    describe: {
      summary: "show a fleet, a machine (or why it does not fit), or a host's cells and cores",
      examples: ['describe machine lab-worker-3', 'describe host hv1'],
      load: async () => (await import('./commands/describe')).describe,
    },
    export: {
      summary: 'print machines in the form that another tool reads',
      examples: [
        'export vnodes --fleet lab --wait',
        'export baremetalhosts | kubectl apply -f -',
        'export ironic --driver ipmi > nodes.yaml',
        'export machines --fleet lab',
      ],
      load: async () => (await import('./commands/export')).exportCommand,
    },
    delete: {
      summary: 'remove fleets, with their machines and disks',
      examples: ['delete fleet lab --wait', 'delete -f lab.yaml --yes'],
      load: async () => (await import('./commands/delete')).remove,
    },
    events: {
      summary: "print the last week's events, oldest first",
      examples: ['events --follow', 'events -o json'],
      load: async () => (await import('./commands/events')).events,
    },
  },
  Machines: {
    power: {
      summary: 'switch a machine through its BMC, and print its power state',
      examples: ['power lab-worker-0 on', 'power ci/lab-worker-0 status'],
      load: async () => (await import('./commands/machine')).power,
    },
    boot: {
      summary: 'show or set the device that a machine boots from',
      examples: [
        'boot lab-worker-0 network',
        'boot lab-worker-0 disk --always',
        'boot lab-worker-0 none',
      ],
      load: async () => (await import('./commands/machine')).boot,
    },
    media: {
      summary: "show, insert or eject a machine's virtual media",
      examples: [
        'media lab-worker-0 insert http://10.0.0.1/installer.iso',
        'media lab-worker-0 eject',
      ],
      load: async () => (await import('./commands/machine')).media,
    },
    console: {
      summary: "attach to a machine's serial port; Ctrl-] leaves",
      examples: ['console lab-worker-0'],
      load: async () => (await import('./commands/console')).serialConsole,
    },
    rotate: {
      summary: "replace a fleet's BMC passwords, the cluster key, or the dashboard's tokens",
      examples: ['rotate lab', 'rotate --cluster-key'],
      load: async () => (await import('./commands/rotate')).rotate,
    },
    vbmc: {
      summary: 'give existing domains IPMI, with the commands of virtualbmc',
      examples: ['vbmc add node-0 --port 6230', 'vbmc start node-0', 'vbmc list'],
      load: async () => (await import('./commands/vbmc')).vbmc,
    },
  },
  Testing: {
    fault: {
      summary: 'make BMCs fail on purpose',
      examples: [
        'fault add lab-worker-0 --on power --status 503 --times 2',
        'fault add -l role=worker --on any --delay 30s --rate 0.2 --for 5m',
        'fault clear',
      ],
      load: async () => (await import('./commands/fault')).fault,
    },
    link: {
      summary: "pull a machine's network cable, or plug it in again",
      examples: ['link lab-worker-0 eth0 down'],
      load: async () => (await import('./commands/fault')).link,
    },
    trace: {
      summary: "show what clients have asked a machine's BMC, and what the machine did",
      examples: ['trace lab-worker-0', 'trace lab-worker-0 --follow'],
      load: async () => (await import('./commands/trace')).trace,
    },
    wipe: {
      summary: 'make machines as they were when new; their identity and addresses stay',
      examples: ['wipe lab-worker-0', 'wipe --fleet lab --power-off'],
      load: async () => (await import('./commands/reset')).wipe,
    },
    snapshot: {
      summary: "save a fleet's disks and settings, and bring them back",
      examples: [
        'snapshot create clean --fleet lab',
        'snapshot restore clean --fleet lab --power-off',
      ],
      load: async () => (await import('./commands/reset')).snapshot,
    },
  },
  Hosts: {
    up: {
      summary: 'run all of softmetal on this machine',
      examples: ['up -f lab.yaml', 'up --detach --bind 10.0.0.1', 'up --simulate 100 -f big.yaml'],
      load: async () => (await import('./commands/up')).up,
    },
    down: {
      summary: 'stop the services that "up" or "join" started; the machines stay as they are',
      examples: ['down', 'down --purge'],
      load: async () => (await import('./commands/down')).down,
    },
    join: {
      summary: "run this host's agent and gateway as part of a cluster",
      examples: [
        'join hv2.json --detach --bind 10.0.0.2 --labels rack=r2',
        'join farm.json --simulate 100',
      ],
      load: async () => (await import('./commands/join')).join,
    },
    credential: {
      summary: 'let a further host, or another system, use NATS',
      examples: ['credential issue host hv2 > hv2.json', 'credential revoke publisher ci'],
      load: async () => (await import('./commands/credential')).credential,
    },
    host: {
      summary: 'cordon, uncordon, retire or trust a host',
      examples: ['host cordon hv2', 'host retire hv2'],
      load: async () => (await import('./commands/host')).host,
    },
    doctor: { summary: 'check that this host can run machines', examples: [] },
  },
  Recovery: {
    backup: {
      summary: 'write the fleets and placements to a file',
      examples: ['backup state.json'],
      load: async () => (await import('./commands/recovery')).backup,
    },
    restore: {
      summary: 'fill an empty store from a backup',
      examples: ['restore state.json'],
      load: async () => (await import('./commands/recovery')).restore,
    },
    recover: {
      summary: 'rebuild a store that is empty or out of date, from the hosts',
      examples: ['recover'],
      load: async () => (await import('./commands/recovery')).recover,
    },
  },
  Shell: {
    completion: {
      summary: 'print the script that gives bash, zsh or fish completion',
      examples: [
        'completion bash > ~/.local/share/bash-completion/completions/softmetal',
        'completion zsh > "${fpath[1]}/_softmetal"',
        'completion fish > ~/.config/fish/completions/softmetal.fish',
      ],
      load: async () => (await import('./completion/completion')).completion,
    },
  },
};
