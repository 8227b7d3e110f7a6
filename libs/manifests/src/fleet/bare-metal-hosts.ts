import { type Fleet, keyOf } from '@softmetal/contracts';
import { parseTemplate, schemeObstacle, TemplateError, templateSecretOf } from '@softmetal/metal3';
import type { Document } from '../document';
import type { Issue } from '../problem';
import { type Context, findResource, secretEntry } from '../resources';
import { checkLabelKey } from './label-rules';

export function* checkBareMetalHosts({ spec }: Fleet): Generator<Issue> {
  const at = ['spec', 'bareMetalHosts'];
  const { bmcScheme, nodeLabelKeysToCopy = [] } = spec.bareMetalHosts ?? {};
  for (const [index, key] of nodeLabelKeysToCopy.entries()) {
    yield* checkLabelKey(key, [...at, 'nodeLabelKeysToCopy', index]);
  }
  for (const [index, set] of spec.machineSets.entries()) {
    const obstacle = bmcScheme && schemeObstacle(bmcScheme, set);
    if (obstacle) yield { path: [...at, 'bmcScheme'], message: obstacle };

    const deviceName = set.rootDeviceHints?.deviceName;
    // Metal3's webhook takes no other form.
    if (deviceName !== undefined && !/^\/dev\/(disk\/by-path\/)?[^/]+$/.test(deviceName)) {
      yield {
        path: ['spec', 'machineSets', index, 'rootDeviceHints', 'deviceName'],
        message: 'must be a device such as /dev/vda, or a link in /dev/disk/by-path',
      };
    }
  }
}

/** The text of each set's template. Machines can be made without it, so a missing one is a warning. */
export function readTemplates(fleet: Fleet, document: Document, context: Context) {
  const { findings } = context;
  const templates = new Map<string, string>();
  for (const [index, set] of fleet.spec.machineSets.entries()) {
    const reference = templateSecretOf(fleet, set);
    if (!reference) continue;
    const secret = findResource(context, 'Secret', reference);
    if (!secret) {
      const location = document.locate(['spec', 'machineSets', index, 'networkDataTemplate']);
      findings.warn(location, `Secret ${keyOf(reference)} is not in the files given`);
      continue;
    }
    const entry = secretEntry(secret, 'template', findings);
    if (!entry) continue;
    if (typeof entry.value !== 'string') {
      findings.error(entry.locate([]), 'must be text; write "template: |" and indent it below');
      continue;
    }
    try {
      parseTemplate(entry.value);
      templates.set(set.name, entry.value);
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      const message = `the template in Secret ${keyOf(reference)}, ${error.message}`;
      findings.error(entry.locate([]), message);
    }
  }
  return templates;
}
