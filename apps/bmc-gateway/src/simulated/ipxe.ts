/** As much of iPXE's script language (ipxe.org/scripting) as it takes to find the kernel that a script boots. */
import { nameOf } from '../media/image-url';

export interface IpxeMachine {
  /** Of the interface that boots. */
  mac: string;
  ip: string | undefined;
  macs: string[];
  isUefi: boolean;
  /** Returns undefined if the file cannot be had. */
  fetch(url: string): Promise<string | undefined>;
}

interface Kernel {
  name: string;
  arguments: string;
}

/** A script that waits for something would loop for ever. */
const MAX_COMMANDS = 300;
const MAX_VALUE_LENGTH = 8192;

/** Returns `exit` if the script hands over to the next boot device, and undefined if it fails. */
export async function runIpxe(
  firstUrl: string,
  machine: IpxeMachine,
): Promise<Kernel | 'exit' | undefined> {
  const variables = new Map([
    ['mac', machine.mac],
    ['netX/mac', machine.mac],
    ['ip', machine.ip ?? ''],
    ['platform', machine.isUefi ? 'efi' : 'pcbios'],
    ['buildarch', 'x86_64'],
    ...machine.macs.map((mac, index) => [`net${index}/mac`, mac] as const),
  ]);
  let loaded: Kernel | undefined;
  let commands = 0;

  /** Variables nest, as in ${net${netid}/mac}, so the inner ones go first. */
  const expand = (word: string): string =>
    [1, 2].reduce(
      (text) =>
        text
          .replace(/\$\{([^${}:]*)(?::(\w+))?\}/g, (_, name: string, type?: string) => {
            const value = variables.get(name) ?? '';
            return type === 'hexhyp' ? value.replaceAll(':', '-') : value;
          })
          .slice(0, MAX_VALUE_LENGTH),
      word,
    );

  type Result = boolean | Kernel | 'exit' | { goto: string };

  async function execute([name, ...words]: string[], base: string): Promise<Result> {
    const operands = words.map(expand);
    // Options come before a file's name, and these two take a value.
    const at = operands.findIndex(
      (word, i) => !word.startsWith('-') && !['--timeout', '--name'].includes(words[i - 1] ?? ''),
    );
    const [first = '', ...rest] = at < 0 ? [] : operands.slice(at);
    const url = URL.parse(first, base)?.href;
    const [variable = ''] = first.split(':');
    switch (name) {
      case 'set':
        return Boolean(variables.set(variable, rest.join(' ')));
      case 'inc':
        return Boolean(variables.set(variable, String(Number(variables.get(variable) ?? 0) + 1)));
      case 'isset':
        return first !== '';
      case 'iseq':
        return operands[0] === operands[1];
      case 'goto':
        return { goto: first };
      case 'chain':
        return url !== undefined && run(url);
      case 'kernel':
        loaded = url === undefined ? undefined : { name: nameOf(url), arguments: rest.join(' ') };
        return loaded !== undefined;
      case 'imgargs':
        return Boolean((loaded &&= { ...loaded, arguments: rest.join(' ') }));
      case 'boot':
        return loaded ?? false;
      case 'exit':
      case 'sanboot':
        return 'exit';
      // Nobody presses a key.
      case 'prompt':
        return false;
      default:
        return true;
    }
  }

  async function runLine(line: string, base: string): Promise<Result> {
    let result: Result = true;
    let operator = '&&';
    for (const part of line.split(/(?<=^|\s)(&&|\|\|)(?=\s|$)/)) {
      if (part === '&&' || part === '||') operator = part;
      else if (result === (operator === '&&'))
        result = ++commands <= MAX_COMMANDS && (await execute(part.trim().split(/\s+/), base));
    }
    return result;
  }

  async function run(url: string): Promise<Exclude<Result, object> | Kernel> {
    const script = await machine.fetch(url);
    if (script === undefined) return false;
    if (!script.startsWith('#!ipxe')) return { name: nameOf(url), arguments: '' };
    const lines = script.split('\n').map((line) => line.replace(/(^|\s)#.*/, '').trim());
    for (let at = 0; at < lines.length; at++) {
      const line = lines[at] ?? '';
      const result = line === '' || line.startsWith(':') || (await runLine(line, url));
      if (typeof result === 'object' && 'goto' in result) at = lines.indexOf(`:${result.goto}`);
      else if (result !== true) return result;
      if (at < 0) return false;
    }
    return true;
  }

  const result = await run(firstUrl);
  return typeof result === 'boolean' ? undefined : result;
}
