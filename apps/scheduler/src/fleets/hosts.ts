import { Injectable } from '@nestjs/common';
import { type ApiReply, type ApiRequest, RequestError } from '@softmetal/contracts';
import { Scheduler } from '../schedule/scheduler';

@Injectable()
export class Hosts {
  constructor(private readonly scheduler: Scheduler) {}

  cordon({ name, cordoned }: ApiRequest<'host.cordon'>): Promise<ApiReply<'host.cordon'>> {
    return this.scheduler.transact(async (store, { hosts, placements }) => {
      if (!hosts.has(name) && !placements.has(name) && !store.policies.has(name)) {
        throw new RequestError('NotFound', `there is no host ${name}`);
      }
      const changed = cordoned !== (store.policies.get(name)?.cordoned ?? false);
      if (changed) await store.putPolicy({ format: 1, host: name, cordoned });
      return { changed };
    });
  }
}
