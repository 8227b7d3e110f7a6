"""Times Nova's NUMA fit and claim of dedicated machines, each on a host chosen beforehand.

Reads the hosts and the machines as JSON, and prints the time and what was pinned. Only the two
calls are timed: not the imports, nor making the hosts' and the machines' objects.
"""

import gc
import json
import sys
import time

from nova import objects

objects.register_all()

from nova.virt import hardware


def host_topology(host):
    return objects.NUMATopology(cells=[
        objects.NUMACell(
            id=cell['id'],
            socket=cell['id'],
            cpuset=set(),
            pcpuset={cpu for core in cell['cores'] for cpu in core},
            siblings=[set(core) for core in cell['cores']],
            pinned_cpus=set(),
            cpu_usage=0,
            memory=cell['memoryMiB'],
            memory_usage=0,
            mempages=[objects.NUMAPagesTopology(
                size_kb=4, total=cell['memoryMiB'] * 256, used=0, reserved=0)],
        )
        for cell in host['cells']
    ])


def request(machine):
    return objects.InstanceNUMATopology(cells=[
        objects.InstanceNUMACell(
            id=0,
            cpuset=set(),
            pcpuset=set(range(machine['vcpus'])),
            memory=machine['memoryMiB'],
            cpu_policy='dedicated',
        )
    ])


given = json.load(sys.stdin)
hosts = [host_topology(host) for host in given['hosts']]
requests = [(machine['host'], request(machine)) for machine in given['machines']]
# Nova is not charged for the collector's walks over what was made above.
gc.freeze()

started = time.perf_counter()
for index, wanted in requests:
    fitted = hardware.numa_fit_instance_to_host(hosts[index], wanted)
    hosts[index] = hardware.numa_usage_from_instance_numa(hosts[index], fitted)
elapsed = time.perf_counter() - started

pinned = sum(len(cell.pinned_cpus) for host in hosts for cell in host.cells)
json.dump({'timeMs': elapsed * 1000, 'pinnedCpus': pinned}, sys.stdout)
