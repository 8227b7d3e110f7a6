import { TemplateError } from './errors';
import { ESCAPES } from './format';

const INTEGER = /^(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?$/i;

export function numberOf(text: string, line: number): bigint | number {
  const digits = text.replace(/^[-+]/, '').replace(/(?<=\w)_(?=[\da-f])/gi, '');
  const isNegative = text.startsWith('-');
  if (INTEGER.test(digits)) {
    const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (isNegative ? -1n : 1n);
    if (BigInt.asIntN(64, value) === value) return value;
  } else if (FLOAT.test(digits) && Number.isFinite(Number(digits))) {
    return Number(digits) * (isNegative ? -1 : 1);
  }
  throw new TemplateError(line, `${text} is neither a 64-bit integer nor a decimal fraction`);
}

export function stringOf(text: string, line: number): string {
  const body = text.slice(1, -1);
  if (text.startsWith('`')) return body.replaceAll('\r', '');
  // A byte above 0x7f is no character, so \x and octal escapes stop there.
  const escapes = /\\(x[0-7][\da-fA-F]|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|[01][0-7]{2}|.)/g;
  return body.replace(escapes, (escape, code: string) => {
    if (/^[01]../.test(code)) return String.fromCodePoint(parseInt(code, 8));
    if (code.length > 1) return String.fromCodePoint(parseInt(code.slice(1), 16));
    const character = '"\\'.includes(code) ? code : ESCAPES.get(code);
    if (character !== undefined) return character;
    throw new TemplateError(line, `${escape} is not an escape; write \\\\ for a backslash`);
  });
}
