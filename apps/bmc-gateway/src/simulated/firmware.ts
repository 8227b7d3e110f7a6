/** What a simulated machine does between power-on and its operating system. */
import { formatMebibytes } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import type { BootDevice } from '../bmc';
import type { Computer } from './computer';
import { runIpxe } from './ipxe';

/** With `kernelArguments`, the device has started Ironic's agent. */
type Booted = { kernelArguments?: string } | undefined;

/** Returns the kernel arguments of Ironic's agent, if that is what has booted. */
export async function boot(computer: Computer): Promise<string | undefined> {
  const { machine, bios, disks } = computer.view;
  const { first } = computer.settings;
  const firmware = bios.BootMode === 'Uefi' ? 'UEFI' : 'BIOS';
  computer.say(`${machine.manufacturer} ${machine.product}, ${firmware} ${machine.biosVersion}`);
  computer.say(
    `Simulated hardware. CPUs: ${machine.vcpus}. Memory: ${formatMebibytes(machine.memoryMiB)}. Disks: ${disks.length}.`,
  );
  await computer.wait(computer.simulation.bootTime);
  if (first === 'setup') {
    computer.say('Boot Manager: the boot menu is open.');
    return undefined;
  }
  const order = [...(first && first !== 'any' ? [first] : []), ...computer.ownBootOrder];
  for (const device of new Set(order)) {
    const booted = await bootFrom(device, computer);
    if (booted) return booted.kernelArguments;
  }
  computer.announce('No bootable device.');
  return undefined;
}

function giveUp(computer: Computer, why: string): Booted {
  computer.say(why);
  return undefined;
}

async function bootFrom(device: Exclude<BootDevice, 'setup'>, computer: Computer): Promise<Booted> {
  if (device === 'network') return bootFromNetwork(computer);
  if (device === 'disk') {
    const { id, image } = computer.view.disks.find((disk) => disk.image !== undefined) ?? {};
    if (image === undefined) return giveUp(computer, 'No disk holds a system.');
    computer.announce(`Booted ${image} from the disk ${id ?? ''}.`);
    computer.say(`${computer.view.machine.name} login:`);
    return {};
  }
  const medium = computer.mediumAt(computer.settings.images[device]?.path ?? '');
  if (!medium) return giveUp(computer, `There is no ${device} image.`);
  computer.announce(`Booted ${medium.name} from ${device}.`);
  return { kernelArguments: medium.arguments ?? argumentsFromFleet(computer) };
}

async function bootFromNetwork(computer: Computer): Promise<Booted> {
  const nic = computer.view.nics.find(({ boots, hasCarrier }) => boots && hasCarrier);
  if (!nic) return giveUp(computer, 'No interface that boots has a link.');
  computer.say(`PXE on ${nic.mac}${nic.ip === undefined ? '' : `, address ${nic.ip}`}`);
  await computer.askForAddress();
  if (nic.bootFile !== undefined && /^https?:/.test(nic.bootFile)) {
    const kernel = await runIpxe(nic.bootFile, {
      mac: nic.mac,
      ip: nic.ip,
      macs: computer.view.nics.map(({ mac }) => mac),
      isUefi: computer.view.bios.BootMode === 'Uefi',
      async fetch(url) {
        const { status, text } = await computer
          .request(url, { isInsecure: computer.simulation.insecure })
          .catch((error: unknown) => ({ status: messageOf(error), text: '' }));
        computer.signal.throwIfAborted();
        computer.say(`iPXE: ${new URL(url).pathname}: ${status}`);
        return status === 200 ? text : undefined;
      },
    });
    if (kernel === 'exit') return undefined;
    if (kernel) {
      computer.announce(`Booted ${kernel.name} from the network.`);
      const namesIronic = /\bipa-(api|inspection-callback)-url=http/.test(kernel.arguments);
      return { kernelArguments: namesIronic ? kernel.arguments : argumentsFromFleet(computer) };
    }
  }
  const kernelArguments = argumentsFromFleet(computer);
  if (kernelArguments === undefined) return giveUp(computer, 'PXE has nothing to boot.');
  computer.announce("Booted the agent from the network, with the fleet's ironicUrl.");
  return { kernelArguments };
}

function argumentsFromFleet({ simulation }: Computer): string | undefined {
  const { ironicUrl, inspectionUrl, insecure } = simulation;
  if (ironicUrl === undefined) return undefined;
  return [
    `ipa-api-url=${ironicUrl}`,
    'ipa-inspection-collectors=default',
    inspectionUrl ? `ipa-inspection-callback-url=${inspectionUrl}` : '',
    insecure ? 'ipa-insecure=1' : '',
  ].join(' ');
}
