/** Setting up an RMCP+ session: Open Session and the four RAKP messages (13.17 to 13.23, 13.31). */
import { randomBytes } from 'node:crypto';
import type { Login } from '@softmetal/credentials';
import type { Bmc } from '../bmc';
import type { FailedLogins } from '../failed-logins';
import { Attempts } from './attempts';
import { CIPHER_SUITES, hmac, sameBytes, SessionKeys, type CipherSuite } from './crypto';
import { guidOf } from './message';
import { PayloadType, uint32, type Peer } from './rmcp';
import { Privilege, type Sessions } from './sessions';

/** Section 13.24. */
const Status = {
  ok: 0x00,
  noResources: 0x01,
  invalidRole: 0x09,
  invalidNameLength: 0x0c,
  unauthorizedName: 0x0d,
  invalidCheck: 0x0f,
  noCipherSuite: 0x11,
} as const;

const MAX_NAME_BYTES = 16;

interface Proposal {
  consoleId: number;
  /** The sender and the request's bytes, which distinguish a resend from a new attempt. */
  origin: string;
  suite: CipherSuite;
  maxPrivilege: number;
  bmcRandom: Buffer;
  /** From RAKP 1. `identity` is the role, the name's length and the name, as they are hashed. */
  claim?: { consoleRandom: Uint8Array; identity: Buffer; privilege: number; login: Login };
}

/** Every answer starts with its request's tag, a status and the console's session ID. */
function answer(request: Buffer, status: number, consoleId: number, ...rest: Uint8Array[]): Buffer {
  return Buffer.concat([Buffer.of(request.readUInt8(0), status, 0, 0), uint32(consoleId), ...rest]);
}

export const refuseOpening = (request: Buffer): Buffer =>
  answer(request, Status.noResources, request.readUInt32LE(4));

/** A proposal of length zero leaves the choice to the BMC. */
function proposedSuite(request: Buffer): CipherSuite | undefined {
  return CIPHER_SUITES.find(({ algorithms }) =>
    algorithms.every((algorithm, kind) => {
      const proposal = request.subarray(8 + 8 * kind);
      return proposal[3] === 0 || (proposal.readUInt8(4) & 0x3f) === algorithm;
    }),
  );
}

export class Handshake {
  private readonly attempts = new Attempts<Proposal>();

  constructor(
    private readonly bmc: Pick<Bmc, 'login' | 'machine'>,
    private readonly sessions: Sessions,
    private readonly failures: FailedLogins,
  ) {}

  /** Returns the answer's payload, or undefined if the request gets no answer. */
  receive(payloadType: number, request: Buffer, peer: Peer): Buffer | undefined {
    if (payloadType === PayloadType.openSession && request.length === 32) {
      return this.open(request, peer);
    }
    if (payloadType === PayloadType.rakp1 && request.length >= 28) return this.challenge(request);
    if (payloadType === PayloadType.rakp3 && request.length >= 8) return this.confirm(request);
    return undefined;
  }

  private get guid(): Buffer {
    return guidOf(this.bmc.machine.uuid);
  }

  private open(request: Buffer, peer: Peer): Buffer {
    const consoleId = request.readUInt32LE(4);
    const maxPrivilege = request.readUInt8(1) & 0x0f || Privilege.administrator;
    if (maxPrivilege > Privilege.administrator)
      return answer(request, Status.invalidRole, consoleId);
    const suite = proposedSuite(request);
    if (!suite) return answer(request, Status.noCipherSuite, consoleId);

    const origin = `${peer.address} ${peer.port} ${request.toString('hex')}`;
    const attempt =
      this.attempts.find((other) => other.origin === origin) ??
      this.attempts.add(peer, {
        consoleId,
        origin,
        suite,
        maxPrivilege,
        bmcRandom: randomBytes(16),
      });
    const chosen = suite.algorithms.map((id, kind) => Buffer.of(kind, 0, 0, 8, id, 0, 0, 0));
    const opened = answer(request, Status.ok, consoleId, uint32(attempt.id), ...chosen);
    opened.writeUInt8(maxPrivilege, 2);
    return opened;
  }

  /** RAKP 1 to RAKP 2. */
  private challenge(request: Buffer): Buffer | undefined {
    const attempt = this.attempts.get(request.readUInt32LE(4));
    if (!attempt) return undefined;
    const { id, consoleId, suite, bmcRandom, address } = attempt;
    if (this.failures.waitMs(address) > 0) return answer(request, Status.noResources, consoleId);
    const { login } = this.bmc;
    const role = request.readUInt8(24);
    const privilege = role & 0x0f;
    const nameBytes = request.readUInt8(27);
    const name = request.subarray(28, 28 + nameBytes);
    if (nameBytes > MAX_NAME_BYTES || name.length < nameBytes) {
      return answer(request, Status.invalidNameLength, consoleId);
    }
    if (privilege < Privilege.callback || privilege > Privilege.administrator) {
      return answer(request, Status.invalidRole, consoleId);
    }
    if (!login || !sameBytes(name, Buffer.from(login.username))) {
      this.failures.add(address);
      return answer(request, Status.unauthorizedName, consoleId);
    }

    const consoleRandom = Uint8Array.from(request.subarray(8, 24));
    const identity = Buffer.concat([Buffer.of(role, nameBytes), name]);
    attempt.claim = { consoleRandom, identity, privilege, login };
    const exchanged = [uint32(consoleId), uint32(id), consoleRandom, bmcRandom, this.guid];
    const proof = hmac(suite, login.password, ...exchanged, identity);
    return answer(request, Status.ok, consoleId, bmcRandom, this.guid, proof);
  }

  /** RAKP 3 to RAKP 4. It ends the attempt, so a recording of it cannot open the session again. */
  private confirm(request: Buffer): Buffer | undefined {
    const done = this.sessions.find(request.readUInt32LE(4))?.parameters.lastExchange;
    if (done) return sameBytes(done.request, request) ? done.answer : undefined;
    const attempt = this.attempts.get(request.readUInt32LE(4));
    if (!attempt?.claim) return undefined;
    this.attempts.remove(attempt);
    const { id, consoleId, suite, bmcRandom, address } = attempt;
    // The console is only reporting that our proof was wrong.
    if (request[1] !== Status.ok) {
      this.failures.add(address);
      return undefined;
    }
    if (this.failures.waitMs(address) > 0) return answer(request, Status.noResources, consoleId);

    const { consoleRandom, identity, privilege, login } = attempt.claim;
    const proof = hmac(suite, login.password, bmcRandom, uint32(consoleId), identity);
    if (login !== this.bmc.login || !sameBytes(request.subarray(8), proof)) {
      this.failures.add(address);
      return answer(request, Status.invalidCheck, consoleId);
    }

    const integrityKey = hmac(suite, login.password, consoleRandom, bmcRandom, identity);
    const check = hmac(suite, integrityKey, consoleRandom, uint32(id), this.guid);
    const confirmed = answer(request, Status.ok, consoleId, check.subarray(0, suite.checkBytes));
    const opened = this.sessions.open({
      id,
      consoleId,
      protection: new SessionKeys(suite, integrityKey),
      firstSequence: { inbound: 1, outbound: 1 },
      maxPrivilege: Math.min(privilege, attempt.maxPrivilege),
      lastExchange: { request, answer: confirmed },
    });
    return opened ? confirmed : answer(request, Status.noResources, consoleId);
  }
}
