import { useSyncExternalStore } from 'react';

/** A value outside React, which components can follow. */
export class Store<T> {
  readonly #listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.#listeners) listener();
  }

  readonly use = (): T => useSyncExternalStore(this.#subscribe, () => this.value);

  readonly #subscribe = (listener: () => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };
}
