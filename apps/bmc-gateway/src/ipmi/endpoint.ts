import type { Bmc } from '../bmc';
import { type Context, execute } from './commands';
import { Handshake } from './handshake';
import { decodeRequest, encodeResponse, type Request } from './message';
import { decodePacket, encodePacket, OUTSIDE_SESSION, type Packet, PayloadType } from './rmcp';
import type { Session } from './session';
import { Sessions } from './sessions';

/** One machine's IPMI service, from a datagram to its answer. It knows nothing of sockets. */
export class IpmiEndpoint {
  private readonly sessions: Sessions;
  private readonly handshake: Handshake;
  private readonly registers: Context['registers'] = {
    bootSetInProgress: 0,
    bootInfoAcknowledged: 0,
  };

  constructor(
    private readonly bmc: Bmc,
    private readonly onError: (error: unknown) => void,
    nowMs = () => performance.now(),
  ) {
    this.sessions = new Sessions(bmc, nowMs);
    this.handshake = new Handshake(bmc, this.sessions);
  }

  /** Undefined for a datagram that is malformed, or not from whom it claims to be. */
  async receive(datagram: Buffer, peer: string): Promise<Buffer | undefined> {
    const packet = decodePacket(datagram);
    if (!packet) return undefined;
    if (packet.sessionId !== 0) return this.inSession(packet, datagram);
    return packet.sealed ? undefined : this.outsideSession(packet, peer);
  }

  private async outsideSession(packet: Packet, peer: string): Promise<Buffer | undefined> {
    const { version, payloadType } = packet;
    if (payloadType !== PayloadType.ipmi) {
      const payload = this.handshake.receive(payloadType, packet.payload, peer);
      if (!payload) return undefined;
      return encodePacket({ ...OUTSIDE_SESSION, version, payloadType: payloadType + 1, payload });
    }
    const request = decodeRequest(packet.payload);
    if (!request) return undefined;
    const payload = await this.respond(request, undefined);
    return encodePacket({ ...OUTSIDE_SESSION, version, payloadType, payload });
  }

  private async inSession(packet: Packet, datagram: Buffer): Promise<Buffer | undefined> {
    const session = this.sessions.find(packet.sessionId);
    const payload = session?.unseal(packet, datagram);
    if (!session || !payload || packet.payloadType !== PayloadType.ipmi) return undefined;
    const request = decodeRequest(payload);
    if (!request) return undefined;

    let response = session.responseTo(payload);
    if (session.admit(packet.sequence)) {
      session.lastUsedMs = this.sessions.nowMs();
      response ??= session.remember(payload, this.respond(request, session));
    }
    return response && session.seal(PayloadType.ipmi, await response);
  }

  private async respond(request: Request, session: Session | undefined): Promise<Buffer> {
    const { bmc, sessions, registers } = this;
    const reply = await execute(request, { bmc, sessions, session, registers }, this.onError);
    return encodeResponse(request, reply);
  }
}
