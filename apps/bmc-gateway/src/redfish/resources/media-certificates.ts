/** The authorities that a tray trusts when it fetches an image over HTTPS. */
import { createHash } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import * as z from 'zod';
import type { Bmc, MediaSlot } from '../../bmc';
import { parseProperties } from '../http/bodies';
import { type Call, pathFor, type Route } from '../http/route';
import { collection, linksTo, resource } from '../schemas';

const NewCertificate = z.strictObject({
  CertificateString: z.string(),
  CertificateType: z.enum(['PEM', 'PEMchain']),
});

/** The ID comes from the content, so that removing one certificate renames no other. */
const idOf = (pem: string): string => createHash('sha256').update(pem).digest('hex').slice(0, 16);

const trustQueues = new WeakMap<Bmc, LimitFunction>();

/** The model replaces the whole list, so edits run one at a time, or one would undo another. */
function editCertificates(bmc: Bmc, slot: MediaSlot, removeId: string, ...add: string[]) {
  const serialize = trustQueues.get(bmc) ?? pLimit(1);
  trustQueues.set(bmc, serialize);
  return serialize(() => {
    const kept = bmc.mediaTrust(slot).certificates.filter((pem) => idOf(pem) !== removeId);
    return bmc.changeMediaTrust(slot, { certificates: [...kept, ...add] });
  });
}

export function certificateRoutes(slot: MediaSlot, path: string): Route[] {
  const certificate = (bmc: Bmc, pem: string) =>
    resource('Certificate', `${pathFor(path, bmc)}/${idOf(pem)}`, 'Trusted certificate', {
      CertificateString: pem,
      CertificateType: pem.split('-----BEGIN').length > 2 ? 'PEMchain' : 'PEM',
    });
  const all = (bmc: Bmc) => bmc.mediaTrust(slot).certificates.map((pem) => certificate(bmc, pem));
  // sushy-emulator keeps one certificate for a tray, and calls it Default.
  const named = (call: Call) =>
    call.param('member') === 'Default' ? call.found(all(call.bmc)[0]) : call.member(all(call.bmc));
  return [
    {
      path,
      get: ({ bmc }) => collection('Certificate', pathFor(path, bmc), linksTo(all(bmc))),
      async create({ bmc }, body) {
        const pem = parseProperties(NewCertificate, body).CertificateString;
        await editCertificates(bmc, slot, idOf(pem), pem);
        return { resource: certificate(bmc, pem) };
      },
    },
    {
      path: `${path}/:member`,
      get: named,
      delete: (call) => editCertificates(call.bmc, slot, String(named(call).Id)),
    },
  ];
}
