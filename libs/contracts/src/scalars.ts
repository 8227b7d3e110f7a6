/**
 * The scalar values in users' files. Each schema accepts its value with or without quotes ("3" for
 * 3, and 3 for "3"). It returns one canonical form, which it accepts again unchanged.
 */
import * as z from 'zod';
import { formatIp, formatMac, formatSubnet, parseIp, parseMac, parseSubnet } from './addresses';
import { formatCpuList, parseCpuList } from './cpu-list';
import { millisecondsOf, parseQuantity } from './quantity';

const quoted = (value: unknown): string => JSON.stringify(value);

/** Sets the message for a value of the wrong type. Every other issue keeps its usual message. */
const unlessAbsent = (message: string) => (issue: z.core.$ZodRawIssue) =>
  issue.code === 'invalid_type' && issue.input !== undefined ? message : undefined;

export const textOf = <T extends z.ZodType>(schema: T) =>
  z.preprocess(
    (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
    schema,
  );

/** XML 1.0 cannot carry most control characters, and no single-line field needs one. */
export const text = textOf(z.string().regex(/^\P{Cc}*$/u, 'must not contain control characters'));

export const integer = (min: number, max: number) =>
  z.preprocess(
    (value) =>
      typeof value === 'string' && /^\s*[-+]?\d+(\.0+)?\s*$/.test(value) ? Number(value) : value,
    z
      .int({ error: unlessAbsent('must be a whole number') })
      .min(min)
      .max(max),
  );

export const decimal = (min: number, max: number) =>
  z.preprocess(
    (value) =>
      typeof value === 'string' && /^\s*[-+]?(\d+(\.\d+)?|\.\d+)\s*$/.test(value)
        ? Number(value)
        : value,
    z.number().min(min).max(max),
  );

const FLAGS = new Map(
  Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }),
);

export const flag = z.preprocess(
  (value) => (typeof value === 'string' ? (FLAGS.get(value.toLowerCase()) ?? value) : value),
  z.boolean(),
);

const matching = (pattern: RegExp, maxLength: number, expected: string) =>
  textOf(
    z
      .string()
      .max(maxLength)
      .regex(pattern, { error: ({ input }) => `${quoted(input)} is not ${expected}` }),
  );

/** Text that `canonical` rewrites, or refuses by returning undefined. */
const canonicalText = (canonical: (text: string) => string | undefined, expected: string) =>
  textOf(
    z
      .string()
      .refine((value) => canonical(value.trim()) !== undefined, {
        error: ({ input }) => `${quoted(input)} is not ${expected}`,
        abort: true,
      })
      .overwrite((value) => canonical(value.trim()) ?? value),
  );

const rewrite =
  <T>(parse: (text: string) => T | undefined, format: (value: T) => string) =>
  (input: string): string | undefined => {
    const value = parse(input);
    return value === undefined ? undefined : format(value);
  };

export const dnsLabel = matching(
  /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
  63,
  'a name of lower-case letters, digits and "-" that starts and ends with a letter or digit',
);

export const dnsName = matching(
  /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
  253,
  'a name of lower-case letters, digits, "-" and "." that starts and ends with a letter or digit',
);

export const identifier = matching(
  /^[A-Za-z0-9][-A-Za-z0-9_.]*$/,
  63,
  'a name of letters, digits, "-", "_" and "."',
);

export const linkName = matching(
  /^[A-Za-z0-9][-A-Za-z0-9_.]*$/,
  15,
  'the name of a network interface (letters, digits, "-", "_" and ".")',
);

export const pciAddress = canonicalText(
  (input) =>
    /^[0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]$/i.test(input)
      ? input.toLowerCase()
      : undefined,
  'a PCI address such as 0000:3b:02.0',
);

export const absolutePath = matching(/^\/\P{Cc}*$/u, 1024, 'an absolute path');

export const httpUrl = canonicalText((input) => {
  const url = URL.parse(input);
  return url && /^https?:$/.test(url.protocol) && url.password === '' ? url.href : undefined;
}, 'an http or https URL with no password');

export const size = canonicalText(
  (input) => (parseQuantity(input) ? input.replace(/ |B$/g, '').replace(/K$/, 'k') : undefined),
  'a size: give a number above zero and a unit (Mi, Gi, Ti, or M, G, T), such as 8Gi',
);

/** A bare number is in seconds, and gets its unit. */
export const duration = (longest: string) =>
  canonicalText((input) => {
    const time = input.replaceAll(' ', '').replace(/^[\d.]+$/, '$&s');
    return millisecondsOf(time) <= millisecondsOf(longest) ? time : undefined;
  }, `a time of at most ${longest}, such as 500ms, 20s or 5m`);

export const cpuList = canonicalText(
  rewrite(parseCpuList, formatCpuList),
  'a CPU list such as 0-1,56-57',
);

export const ipAddress = canonicalText(rewrite(parseIp, formatIp), 'an IP address');

export const subnet = canonicalText(
  rewrite(parseSubnet, formatSubnet),
  'a subnet such as 192.168.111.0/24',
);

export const macAddress = canonicalText(
  rewrite(parseMac, formatMac),
  'a MAC address such as 06:42:42:00:00:00',
);

/** virtio and NVMe have room for 20 characters, and libvirt allows no others. */
export const diskSerialNumber = matching(
  /^[A-Za-z0-9][-A-Za-z0-9_.+]*$/,
  20,
  'a serial number of letters, digits, "-", "_", "." and "+"',
);

/** The result is spelt as udev and Ironic spell it. */
export const wwn = canonicalText(
  (input) => /^(?:0x)?([0-9a-f]{16})$/.exec(input.toLowerCase())?.[1]?.replace(/^/, '0x'),
  'a WWN of 16 hexadecimal digits in quotes, such as "0x5000c500a0000001"',
);

export const port = integer(1, 65535);

export const labels = z.record(z.string(), text);

export const annotations = z.record(z.string(), textOf(z.string()));
