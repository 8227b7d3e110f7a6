import type { BmcScheme } from '@softmetal/contracts';

/** The flags that decide what becomes of a resource. A class, so that Nest can inject it. */
export abstract class Settings {
  abstract readonly allowCrossNamespaceReferences: boolean;
  abstract readonly bmcScheme: BmcScheme;
}
