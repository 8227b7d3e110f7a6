"""Calls sushy and Ironic's Redfish driver as a conductor would, for workarounds.test.ts.

Each line of standard input names a function of this file, with a BMC and arguments. Each line of
standard output has its result or its error.
"""
import inspect
import json
import os
import sys
import traceback

import osprofiler.opts
import sushy
from ironic import objects
from ironic.common import context
from ironic.conductor import task_manager
from ironic.conf import CONF
from ironic.db.sqlalchemy import models
from oslo_db.sqlalchemy import enginefacade

HOME = '/mnt'
CA = f'{HOME}/ca.pem'
INTERFACES = {
    'bios': 'no-bios',
    'boot': 'redfish-virtual-media',
    'console': 'no-console',
    'deploy': 'ramdisk',
    'firmware': 'redfish',
    'inspect': 'no-inspect',
    'management': 'redfish',
    'network': 'noop',
    'power': 'redfish',
    'raid': 'no-raid',
    'rescue': 'no-rescue',
    'storage': 'noop',
    'vendor': 'no-vendor',
}

# The pauses between tries are shorter than by default. Older releases ignore what they do not know.
SETTINGS = f"""
[database]
connection = sqlite:///{HOME}/{os.getpid()}.db
[deploy]
http_root = {HOME}
[redfish]
use_swift = false
post_boot_retry_delay = 1
power_on_conflict_retry_interval = 1
firmware_update_required_successes = 1
[DEFAULT]
enabled_hardware_types = redfish
""" + ''.join(f'enabled_{kind}_interfaces = {name}\n' for kind, name in INTERFACES.items())


def system_of(bmc):
    root = sushy.Sushy(
        bmc['address'], bmc['username'], bmc['password'], verify=CA, server_side_retries_delay=1)
    return root.get_system(bmc['path'])


def drive_of(bmc):
    [manager] = system_of(bmc).managers
    drives = manager.virtual_media.get_members()
    return next(each for each in drives if sushy.VirtualMediaType.CD in each.media_types)


def sushy_set_boot(bmc, target):
    system_of(bmc).set_system_boot_options(
        sushy.BootSource(target), sushy.BootSourceOverrideEnabled.ONCE)


def sushy_reset(bmc, *kinds):
    system = system_of(bmc)
    for kind in kinds:
        system.reset_system(sushy.ResetType(kind))


def sushy_insert(bmc, url):
    drive_of(bmc).insert_media(url, inserted=True, write_protected=True)


def sushy_eject(bmc):
    drive_of(bmc).eject_media()


def sushy_managers(bmc):
    return [manager.path for manager in system_of(bmc).managers]


def sushy_set_bios(bmc, attributes):
    system_of(bmc).bios.set_attributes(attributes)


def sushy_bios_registry(bmc):
    registry = system_of(bmc).bios.get_attribute_registry()
    return [attribute.name for attribute in registry.registry_entries.attributes]


def sushy_delete_volumes(bmc):
    [storage] = system_of(bmc).storage.get_members()
    for volume in storage.volumes.get_members():
        if volume.raid_type == sushy.RAIDType.RAID0:
            volume.delete(apply_time=sushy.ApplyTime.IMMEDIATE)


def ironic_enrol(bmc):
    """Stores a node. Like the step `manage`, it asks the BMC for the vendor."""
    objects.Node(
        context.get_admin_context(),
        uuid=bmc['uuid'],
        driver='redfish',
        driver_info={
            'redfish_address': bmc['address'],
            'redfish_system_id': bmc['path'],
            'redfish_username': bmc['username'],
            'redfish_password': bmc['password'],
            'redfish_verify_ca': CA,
        },
        **{f'{kind}_interface': name for kind, name in INTERFACES.items()},
    ).create()
    with task_of(bmc) as task:
        task.node.properties = {'vendor': task.driver.management.detect_vendor(task)}
        task.node.save()


def task_of(bmc):
    return task_manager.acquire(context.get_admin_context(), bmc['uuid'])


def ironic_set_boot(bmc, *devices):
    """Asks for each device in turn, and for all future boots."""
    with task_of(bmc) as task:
        for device in devices:
            task.driver.management.set_boot_device(task, device, persistent=True)


def ironic_reboot(bmc):
    with task_of(bmc) as task:
        task.driver.power.reboot(task)


def ironic_insert(bmc, url):
    with task_of(bmc) as task:
        task.driver.management.attach_virtual_media(task, 'cdrom', url)


def ironic_publish(bmc, http_url):
    """Returns the URL that Ironic gives to an ISO which it has made."""
    # This module is part of a cycle of imports, which works only once the driver has been loaded.
    from ironic.drivers.modules import image_utils

    with open(f'{HOME}/made.iso', 'wb') as iso:
        return image_utils.ImageHandler('redfish').publish_image(iso.name, 'boot.iso', http_url)


def ironic_update_bios(bmc, url):
    with task_of(bmc) as task:
        task.node.clean_step = {'interface': 'firmware', 'step': 'update'}
        task.driver.firmware.update(task, settings=[{'component': 'bios', 'url': url}])
        # No conductor is there to go on with a step. Without one, a failure sets maintenance.
        task.node.clean_step = {}
        task.node.save()


def ironic_poll_update(bmc):
    """Runs the periodic task once. Returns its failure, `waiting`, or the BIOS's version."""
    with task_of(bmc) as task:
        node = task.node
        task.driver.firmware._check_node_redfish_firmware_update(task)
        node.refresh()
        if node.maintenance:
            return node.maintenance_reason
        if 'redfish_fw_updates' in node.driver_internal_info:
            return 'waiting'
        return objects.FirmwareComponent.get(task.context, node.id, 'bios').current_version


def accept_timeouts():
    """Lets an Ironic after 38.0 use a sushy that is too old for its two settings of timeouts."""
    connect = sushy.Sushy.__init__
    if 'connect_timeout' in inspect.signature(connect).parameters:
        return

    def without_timeouts(self, *args, connect_timeout=None, read_timeout=None, **others):
        connect(self, *args, **others)

    sushy.Sushy.__init__ = without_timeouts


def main():
    accept_timeouts()
    path = f'{HOME}/{os.getpid()}.conf'
    with open(path, 'w') as file:
        file.write(SETTINGS)
    CONF(['--config-file', path])
    osprofiler.opts.set_defaults(CONF)
    objects.register_all()
    models.Base.metadata.create_all(enginefacade.writer.get_engine())
    for line in sys.stdin:
        name, *args = json.loads(line)
        try:
            reply = {'result': globals()[name](*args)}
        except Exception:
            reply = {'error': traceback.format_exc()}
        print(json.dumps(reply), flush=True)


main()
