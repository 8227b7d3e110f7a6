import { type BmcScheme, displayName, keyOf } from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { type FleetSource, renderBareMetalHosts } from '@softmetal/metal3';
import { type Inventory, isOf, type LeaveOut } from './inventory';

interface Input extends Inventory {
  logins: ReadonlyMap<string, Login>;
  /** The user's files, for the templates, which the store does not keep. */
  files: FleetSource[];
  /** Overrides the fleet's own scheme. */
  bmcScheme?: BmcScheme;
}

/** Returns the objects that the annotator would create, with each BareMetalHost after its Secrets. */
export function bareMetalHostObjects(
  { fleets, machines, hosts, logins, files, bmcScheme }: Input,
  leaveOut: LeaveOut,
): object[] {
  return fleets.flatMap((stored) => {
    const name = `fleet ${displayName(stored.metadata)}`;
    const file = files.find(({ fleet }) => keyOf(fleet.metadata) === keyOf(stored.metadata));
    const own = machines.filter((machine) => isOf(stored, machine));
    const templated = stored.spec.machineSets.find(
      (set) =>
        set.networkDataTemplate &&
        !file?.templates?.has(set.name) &&
        own.some((m) => m.set === set.name),
    );
    if (templated) {
      throw new UsageError(
        `${name}: the set ${templated.name} has a networkDataTemplate; give the fleet's file and that Secret with -f`,
      );
    }
    // `enabled: false` only stops the annotator from creating them, so an export ignores it.
    const bareMetalHosts = {
      ...stored.spec.bareMetalHosts,
      ...(bmcScheme && { bmcScheme }),
      enabled: true,
    };
    const loaded = { ...file, fleet: { ...stored, spec: { ...stored.spec, bareMetalHosts } } };
    return renderBareMetalHosts({
      loaded,
      machines: own,
      hosts,
      logins,
      scheme: 'redfish',
    }).flatMap((rendered): object[] => {
      if ('error' in rendered) return leaveOut(rendered.error);
      const { secrets, bareMetalHost, online } = rendered;
      return [...secrets, { ...bareMetalHost, spec: { online, ...bareMetalHost.spec } }];
    });
  });
}
