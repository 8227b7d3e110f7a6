import { Controller } from '@nestjs/common';
import { MessagePattern } from '@nestjs/microservices';
import { Data } from '@softmetal/bus/nest';
import { api, type ApiReply, type ApiRequest, subjects } from '@softmetal/contracts';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';

/** What the annotator asks on the cluster's behalf. */
@Controller()
export class KubernetesController {
  constructor(
    private readonly fleets: Fleets,
    private readonly hosts: Hosts,
  ) {}

  @MessagePattern(subjects.api('resource.apply'))
  apply(
    @Data(api['resource.apply'].request) { manifest, ...claim }: ApiRequest<'resource.apply'>,
  ): Promise<ApiReply<'resource.apply'>> {
    return this.fleets.apply(manifest, claim);
  }

  @MessagePattern(subjects.api('resource.preview'))
  preview(
    @Data(api['resource.preview'].request) request: ApiRequest<'resource.preview'>,
  ): Promise<ApiReply<'resource.preview'>> {
    return this.fleets.previewRemovals(request);
  }

  @MessagePattern(subjects.api('resource.delete'))
  delete(
    @Data(api['resource.delete'].request) { owner, ...ref }: ApiRequest<'resource.delete'>,
  ): Promise<ApiReply<'resource.delete'>> {
    return this.fleets.delete(ref, { owner });
  }

  @MessagePattern(subjects.api('nodes.list'))
  listNodes(
    @Data(api['nodes.list'].request) request: ApiRequest<'nodes.list'>,
  ): Promise<ApiReply<'nodes.list'>> {
    return this.hosts.listNodes(request);
  }

  @MessagePattern(subjects.api('nodes.put'))
  putNodes(
    @Data(api['nodes.put'].request) request: ApiRequest<'nodes.put'>,
  ): Promise<ApiReply<'nodes.put'>> {
    return this.hosts.putNodes(request);
  }
}
