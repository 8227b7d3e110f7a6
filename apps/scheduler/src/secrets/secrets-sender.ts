import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import pLimit from 'p-limit';
import * as z from 'zod';
import { Bus } from '@softmetal/bus';
import { subjects } from '@softmetal/contracts';
import { sealToHost } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { Hosts } from '../fleets/hosts';
import { ClusterStore } from '../state/cluster-store';
import type { AssessedHost } from '../state/hosts';
import { wantedSecrets } from './host-secrets';

/** The scheduler's flags that concern secrets. This is a class so that providers can inject it. */
export abstract class SecretsSettings {
  /** In milliseconds. */
  abstract certificateLifetime: number;
  abstract pinHostKeys: boolean;
}

const TIMEOUT_MS = 4000;
/** A host's report shows what it was sent only after its next pass. */
const REPORT_DELAY_MS = 10_000;
const RETRY_MS = 1000;

/**
 * Sends each host its secrets whenever its report shows that it lacks them, or that its certificate
 * is due. Nothing of this is stored, so any replica can go on after a crash.
 */
@Injectable()
export class SecretsSender implements OnModuleInit, OnModuleDestroy {
  private readonly logger = new Logger('secrets');
  private readonly limit = pLimit(64);
  private readonly sending = new Set<string>();
  /** By host, the revision that was sent last, and when it may be sent again. */
  private readonly sent = new Map<string, { revision: string; againAtMs: number }>();
  private readonly loop = new Loop({
    periodMs: RETRY_MS,
    pauseMs: (lastPassMs) => 10 * lastPassMs,
    pass: () => Promise.resolve().then(() => this.pass()),
    onError: (error) => this.logger.warn(messageOf(error)),
  });

  constructor(
    private readonly bus: Bus,
    private readonly store: ClusterStore,
    private readonly hosts: Hosts,
    private readonly settings: SecretsSettings,
  ) {}

  onModuleInit(): void {
    this.store.onSnapshot(this.loop.wake);
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    this.limit.clearQueue();
    return this.loop.stop();
  }

  private pass(): void {
    const snapshot = this.store.latest;
    for (const [name, host] of snapshot.hosts) {
      const wanted = this.sending.has(name) ? undefined : wantedSecrets(host, snapshot);
      if (!wanted || !this.isDue(host, wanted.revision)) continue;
      this.sending.add(name);
      void this.limit(() => this.send(name))
        .catch((error: unknown) => {
          this.logger.warn(`cannot send ${name} its secrets: ${messageOf(error)}`);
          this.sent.set(name, { revision: wanted.revision, againAtMs: Date.now() + RETRY_MS });
        })
        .finally(() => {
          this.sending.delete(name);
          this.loop.wake();
        });
    }
  }

  private isDue({ host, report }: AssessedHost, revision: string): boolean {
    const [receipt, sent] = [report.keys?.receipt, this.sent.get(host.name)];
    // The host may not have reported the last send yet, so that send takes precedence over its receipt.
    if (sent && Date.now() < sent.againAtMs) return sent.revision !== revision;
    return receipt?.revision !== revision || Date.parse(receipt.renewAt) <= Date.now();
  }

  private async send(name: string): Promise<void> {
    const { certificateLifetime, pinHostKeys } = this.settings;
    await this.hosts.recordClaims(name, { pin: pinHostKeys });
    const snapshot = await this.store.withOwnWrites();
    const host = snapshot.hosts.get(name);
    const wanted = host && wantedSecrets(host, snapshot);
    if (!wanted || !host.report.keys) return;
    const secrets = JSON.stringify(await wanted.make(certificateLifetime));
    const who = `the agent of ${name}`;
    const to = { subject: subjects.hostSecrets(name), name: 'secrets', who, timeoutMs: TIMEOUT_MS };
    await this.bus.request(to, sealToHost(host.report.keys.publicKey, secrets), z.object({}));
    const againAtMs = Date.now() + Math.min(REPORT_DELAY_MS, certificateLifetime / 2);
    this.sent.set(name, { revision: wanted.revision, againAtMs });
  }
}
