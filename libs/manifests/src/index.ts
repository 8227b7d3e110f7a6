export { SOURCE_ANNOTATION } from '@softmetal/contracts';
export type { Source } from './files/read-documents';
export { readHostsFile } from './hosts-file';
export { formatProblem, type Location, ManifestError, type Path, type Problem } from './problem';
export { type Manifests, readManifests, readManifestValue } from './read-manifests';
export { type ObjectReference, references } from './references';
export type { LoadedFleet } from './resources';
export { Vino } from './vino/vino';
