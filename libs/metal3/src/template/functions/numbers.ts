/** Sprig's arithmetic, on 64-bit integers. */
import { ValueError } from '../errors';
import { MAX_STEPS } from '../limits';
import { asInt, asText, type Value } from '../values';
import { fixed, type Functions, variadic } from './signature';

/** As in Sprig, whatever is no number counts as 0. */
function toInt(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'number') return BigInt.asIntN(64, BigInt(Math.trunc(value)));
  if (typeof value === 'string') return /^[-+]?\d{1,18}$/.test(value) ? BigInt(value) : 0n;
  return value === true ? 1n : 0n;
}

const fold = (min: number, operation: (a: bigint, b: bigint) => bigint) =>
  variadic(min, (values) => values.map(toInt).reduce((a, b) => BigInt.asIntN(64, operation(a, b))));

function divisor(value: bigint): bigint {
  if (value === 0n) throw new ValueError('division by zero');
  return value;
}

function until(count: Value): bigint[] {
  const end = asInt(count);
  if (Math.abs(end) > MAX_STEPS) throw new ValueError(`counts no further than ${MAX_STEPS}`);
  return Array.from({ length: Math.abs(end) }, (_, n) => BigInt(n * Math.sign(end)));
}

export const NUMBERS: Functions = {
  add: fold(1, (a, b) => a + b),
  sub: { ...fold(2, (a, b) => a - b), max: 2 },
  mul: fold(1, (a, b) => a * b),
  div: { ...fold(2, (a, b) => a / divisor(b)), max: 2 },
  mod: { ...fold(2, (a, b) => a % divisor(b)), max: 2 },
  max: fold(1, (a, b) => (a > b ? a : b)),
  min: fold(1, (a, b) => (a < b ? a : b)),
  add1: fixed((value) => BigInt.asIntN(64, toInt(value) + 1n)),
  int: fixed(toInt),
  int64: fixed(toInt),
  atoi: fixed((text) => toInt(asText(text))),
  until: fixed(until),
};
