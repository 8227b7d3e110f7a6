/** A CD drive and a USB stick. The System and the Manager show the same two. */
import * as z from 'zod';
import { type Bmc, MediaError, type MediaSlot } from '../../bmc';
import { because, RedfishError } from '../errors';
import { parseParameters, parsePatch } from '../http/bodies';
import { pathFor, type Route } from '../http/route';
import { action, collection, ENABLED, link, type Resource, resource } from '../schemas';
import { certificateRoutes } from './media-certificates';
import { MANAGER, SYSTEM } from './paths';

interface Tray {
  id: string;
  slot: MediaSlot;
  name: string;
  types: string[];
}

const TRAYS: Tray[] = [
  { id: 'Cd', slot: 'cd', name: 'Virtual CD drive', types: ['CD', 'DVD'] },
  { id: 'Usb', slot: 'usb', name: 'Virtual USB stick', types: ['USBStick'] },
];

const INSERT = 'VirtualMedia.InsertMedia';
const EJECT = 'VirtualMedia.EjectMedia';

const TransferProtocolType = z.enum(['HTTP', 'HTTPS']);
/** Stream is Redfish's default, which some clients spell out. Either way the tray reports Upload. */
const TransferMethod = z.enum(['Stream', 'Upload']);

const INSERT_PARAMETERS = {
  Image: z.string(),
  Inserted: z.literal(true).nullish(),
  WriteProtected: z.boolean().nullish(),
  UserName: z.string().nullish(),
  Password: z.string().nullish(),
  TransferMethod: TransferMethod.nullish(),
  TransferProtocolType: TransferProtocolType.nullish(),
};

const schemeOf = (url: string) => /^(https?):/i.exec(url)?.[1]?.toUpperCase();

/** The image is the client's choice, so its failure is a 400: clients retry a 5xx for minutes. */
export async function fetching(url: string, change: () => Promise<void>): Promise<void> {
  try {
    await change();
  } catch (error) {
    if (!(error instanceof MediaError)) throw error;
    const cause = because(error.message);
    if (error.kind === 'refused' || error.kind === 'too-large') {
      throw new RedfishError('GeneralError', [], cause);
    }
    // Neither credentials nor a signed query are repeated.
    const { origin, pathname } = new URL(url);
    throw error.kind === 'unauthorized'
      ? new RedfishError('ResourceAtUriUnauthorized', [origin + pathname, error.message])
      : new RedfishError('CouldNotEstablishConnection', [origin + pathname], cause);
  }
}

function virtualMedia(bmc: Bmc, { slot, name, types }: Tray, path: string): Resource {
  const medium = bmc.media[slot];
  return resource('VirtualMedia', path, name, {
    MediaTypes: types,
    Inserted: medium !== undefined,
    Image: medium?.url ?? null,
    ImageName: medium?.name ?? null,
    ConnectedVia: medium ? 'URI' : 'NotConnected',
    WriteProtected: medium?.writeProtected ?? true,
    TransferMethod: 'Upload',
    TransferProtocolType: schemeOf(medium?.url ?? '') ?? null,
    // Never read back, but Ansible sends only the parameters that it finds here.
    UserName: null,
    Password: null,
    VerifyCertificate: bmc.mediaTrust(slot).verifyCertificate,
    Certificates: link(`${path}/Certificates`),
    Status: ENABLED,
    Actions: {
      ...action(path, INSERT, {
        'TransferProtocolType@Redfish.AllowableValues': TransferProtocolType.options,
      }),
      ...action(path, EJECT),
    },
  });
}

function insert(bmc: Bmc, slot: MediaSlot, body: unknown): Promise<void> {
  const {
    Image,
    TransferProtocolType: type,
    ...rest
  } = parseParameters(INSERT, INSERT_PARAMETERS, body);
  if (type && type !== schemeOf(Image)) {
    const hint = 'It is not the scheme of Image.';
    throw new RedfishError('ActionParameterValueError', ['TransferProtocolType', INSERT], hint);
  }
  const hasLogin = Boolean(rest.UserName) || Boolean(rest.Password);
  return fetching(Image, () =>
    bmc.insertMedia(slot, {
      url: Image,
      writeProtected: rest.WriteProtected ?? undefined,
      ...(hasLogin && { username: rest.UserName ?? '', password: rest.Password ?? '' }),
    }),
  );
}

function trayRoutes(tray: Tray, path: string): Route[] {
  const { slot } = tray;
  return [
    {
      path,
      get: ({ bmc }) => virtualMedia(bmc, tray, pathFor(path, bmc)),
      patch({ bmc }, body, current) {
        const change = parsePatch({ VerifyCertificate: z.boolean() }, body, current);
        return bmc.changeMediaTrust(slot, { verifyCertificate: change.VerifyCertificate });
      },
    },
    { path: `${path}/Actions/${INSERT}`, act: ({ bmc }, body) => insert(bmc, slot, body) },
    {
      path: `${path}/Actions/${EJECT}`,
      act({ bmc }, body) {
        parseParameters(EJECT, {}, body);
        return bmc.ejectMedia(slot);
      },
    },
    ...certificateRoutes(slot, `${path}/Certificates`),
  ];
}

export const virtualMediaRoutes: Route[] = [SYSTEM, MANAGER].flatMap((owner): Route[] => {
  const path = `${owner}/VirtualMedia`;
  const members = (bmc: Bmc) => TRAYS.map(({ id }) => link(`${pathFor(path, bmc)}/${id}`));
  return [
    { path, get: ({ bmc }) => collection('VirtualMedia', pathFor(path, bmc), members(bmc)) },
    ...TRAYS.flatMap((tray) => trayRoutes(tray, `${path}/${tray.id}`)),
  ];
});
