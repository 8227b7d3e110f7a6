/** What a request's headers and query demand of the answer (DSP0266, "Service requests"). */
import type { Request } from '../access';
import { RedfishError } from '../errors';

/** Clients add and strip the weak prefix and the quotes, to suit other BMCs. */
export function matchesEtag(header: string, etag: string): boolean {
  const bare = (tag: string) => tag.trim().replace(/^W\//, '').replaceAll('"', '');
  return header.split(',').some((tag) => ['*', bare(etag)].includes(bare(tag)));
}

/** Query parameters that do not begin with `$` are to be ignored. */
export function refuseUnsupported({ headers, url = '' }: Request): void {
  const version = headers['odata-version'];
  if (version !== undefined && version !== '4.0') {
    throw new RedfishError(
      'HeaderInvalid',
      [`OData-Version: ${String(version)}`],
      'Send 4.0.',
      412,
    );
  }
  const start = url.indexOf('?');
  if (start < 0) return;
  const name = [...new URLSearchParams(url.slice(start)).keys()].find((key) => key.startsWith('$'));
  if (name) throw new RedfishError('QueryParameterUnsupported', [name]);
}
