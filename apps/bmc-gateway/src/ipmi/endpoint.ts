import type { Bmc } from '../bmc';
import { FailedLogins } from '../failed-logins';
import type { Served } from '../trace/tracer';
import { execute, isLogOut, newRegisters, type Lan } from './commands';
import { IpmiFront, NO_REPLY } from './front';
import { Handshake, refuseOpening } from './handshake';
import { asksForActivation, asksForChallenge, HandshakeV15 } from './handshake-v15';
import { Completion, decodeRequest, encodeResponse, type Reply, type Request } from './message';
import {
  decodePacket,
  encodePacket,
  OUTSIDE_SESSION,
  PayloadType,
  pongFor,
  type Packet,
  type Peer,
} from './rmcp';
import { Sessions, type Session } from './sessions';
import { SerialOverLan } from './sol/serial-over-lan';

/** A console may send faster than power actions end, and each one waits in memory. */
export const MAX_RUNNING = 64;

/** One machine's IPMI service, from a datagram to its answer. It knows nothing of sockets. */
export class IpmiEndpoint {
  private readonly sessions = new Sessions();
  private readonly handshake: Handshake;
  private readonly handshakeV15: HandshakeV15 | undefined;
  private readonly front: IpmiFront;
  private readonly sol: SerialOverLan;
  private registers = newRegisters();
  private running = 0;

  constructor(
    private readonly bmc: Bmc,
    private readonly lan: Lan,
    private readonly onError: (error: unknown) => void,
    trace: (served: Served) => void = () => undefined,
  ) {
    this.front = new IpmiFront(bmc, trace);
    // Failures count against the address that the attempt's ID was sent to, so a forged sender
    // cannot get anyone refused.
    const failures = new FailedLogins();
    failures.onFailure = (address) => this.front.refusedLogin(address);
    this.handshake = new Handshake(bmc, this.sessions, failures);
    this.handshakeV15 = lan.v15 ? new HandshakeV15(bmc, this.sessions, failures) : undefined;
    this.sol = new SerialOverLan(bmc, onError);
    bmc.on('login', this.sessions.onLoginChanged).on('reset', this.onReset);
  }

  /** Returns undefined for a datagram that is malformed or forged, and while the BMC is away. */
  async receive(datagram: Buffer, peer: Peer): Promise<Buffer | undefined> {
    if (this.bmc.isAway) return undefined;
    const packet = decodePacket(datagram);
    if (!packet) return pongFor(datagram);
    if (packet.sessionId === 0) {
      return packet.sealed || packet.authCode ? undefined : this.outsideSession(packet, peer);
    }
    const request = packet.authCode && decodeRequest(packet.payload);
    if (request && asksForActivation(request)) {
      return this.handshakeV15?.activate(packet, request, datagram);
    }
    return this.inSession(packet, datagram, peer);
  }

  close(): void {
    this.bmc.off('login', this.sessions.onLoginChanged).off('reset', this.onReset);
    this.sessions.discardAll();
  }

  private readonly onReset = (): void => {
    this.sessions.endAll();
    this.registers = newRegisters();
  };

  private async outsideSession(packet: Packet, peer: Peer): Promise<Buffer | undefined> {
    const { version, payloadType } = packet;
    if (payloadType !== PayloadType.ipmi) {
      const opens = payloadType === PayloadType.openSession && packet.payload.length >= 8;
      const fate = opens ? await this.front.login(peer) : 'served';
      const payload =
        fate === 'served'
          ? this.handshake.receive(payloadType, packet.payload, peer)
          : fate === 'refused' && refuseOpening(packet.payload);
      if (!payload) return undefined;
      return encodePacket({ ...OUTSIDE_SESSION, version, payloadType: payloadType + 1, payload });
    }
    const request = decodeRequest(packet.payload);
    if (!request) return undefined;
    let reply: Reply;
    if (this.handshakeV15 && asksForChallenge(request)) {
      const fate = await this.front.login(peer);
      if (fate === 'dropped') return undefined;
      reply = fate === 'served' ? this.handshakeV15.challenge(request, peer) : [Completion.busy];
    } else reply = await this.execute(request, undefined);
    const payload = encodeResponse(request, reply);
    return encodePacket({ ...OUTSIDE_SESSION, version, payloadType, payload });
  }

  private async inSession(
    packet: Packet,
    datagram: Buffer,
    peer: Peer,
  ): Promise<Buffer | undefined> {
    const session = this.sessions.find(packet.sessionId);
    const payload = session?.parameters.protection.unseal(packet, datagram);
    if (!session || !payload) return undefined;
    const fresh = session.admit(packet.sequence, peer);
    if (packet.payloadType === PayloadType.sol && fresh) this.sol.receive(session, payload);
    const request = packet.payloadType === PayloadType.ipmi && decodeRequest(payload);
    if (!request) return undefined;

    const reply =
      fresh && (!session.ended || isLogOut(request, session))
        ? session.replies.answer(request, () => this.executeUnlessBusy(request, session, peer))
        : session.replies.lookUp(request);
    const answer = (await reply) ?? NO_REPLY;
    return answer === NO_REPLY
      ? undefined
      : session.seal(PayloadType.ipmi, encodeResponse(request, answer));
  }

  private async executeUnlessBusy(request: Request, session: Session, peer: Peer): Promise<Reply> {
    if (this.running >= MAX_RUNNING) return [Completion.busy];
    this.running++;
    return this.front
      .command(request, peer, () => this.execute(request, session))
      .finally(() => this.running--);
  }

  private execute(request: Request, session: Session | undefined): Promise<Reply> {
    const { bmc, lan, sessions, sol, registers } = this;
    return execute(request, { bmc, lan, sessions, session, sol, registers }, this.onError);
  }
}
