import { RenderError, type Subject } from '../source';
import { openStackNetworkData } from './openstack';

export function networkDataOf(subject: Subject): string {
  if (subject.set.networkDataTemplate) throw new RenderError('templates are not supported yet');
  return `${JSON.stringify(openStackNetworkData(subject), undefined, 2)}\n`;
}
