import { format } from './format';
import type { Block, Expression, Node, Pipeline } from './parser';
import {
  checkLength,
  Dict,
  isTrue,
  MAX_DEPTH,
  MAX_STEPS,
  mismatch,
  Struct,
  TemplateError,
  typeOf,
  ValueError,
  type Value,
} from './values';

const CHARACTERS_PER_STEP = 32;

type Jump = 'break' | 'continue' | undefined;

/** @throws TemplateError */
export function evaluateTemplate(nodes: Node[], data: Value): string {
  const evaluator = new Evaluator(data);
  evaluator.run(nodes, data);
  return evaluator.output;
}

class Evaluator {
  output = '';
  private steps = 0;
  private readonly variables: { name: string; value: Value }[];

  constructor(data: Value) {
    this.variables = [{ name: '$', value: data }];
  }

  run(nodes: Node[], dot: Value): Jump {
    return this.scoped(() => {
      for (const node of nodes) {
        const jump = at(node.line, '', () => this.execute(node, dot));
        if (jump) return jump;
      }
      return undefined;
    });
  }

  private execute(node: Node, dot: Value): Jump {
    this.spend(1);
    switch (node.kind) {
      case 'text':
        this.write(node.text);
        return undefined;
      case 'action': {
        const value = this.evaluate(node.pipeline.value, dot);
        this.bind(node.pipeline, [value]);
        if (node.pipeline.variables.length > 0) return undefined;
        this.chargeFor(value);
        this.write(value === undefined ? '<no value>' : format(value));
        return undefined;
      }
      case 'if':
      case 'with':
        return this.scoped(() => this.branch(node, dot));
      case 'range':
        return this.scoped(() => this.loop(node, dot));
      default:
        return node.kind;
    }
  }

  private branch({ kind, pipeline, body, otherwise }: Block, dot: Value): Jump {
    const value = this.evaluate(pipeline.value, dot);
    this.bind(pipeline, [value]);
    return isTrue(value) ? this.run(body, kind === 'with' ? value : dot) : this.run(otherwise, dot);
  }

  private loop({ pipeline, body, otherwise }: Block, dot: Value): Jump {
    const value = this.evaluate(pipeline.value, dot);
    this.bind(pipeline, [value, value]);
    const entries = this.entriesOf(value);
    for (const entry of entries) {
      this.bind({ ...pipeline, declares: false }, entry.slice(-pipeline.variables.length));
      if (this.run(body, entry[1]) === 'break') break;
    }
    return entries.length === 0 ? this.run(otherwise, dot) : undefined;
  }

  private entriesOf(value: Value): [key: Value, item: Value][] {
    if (value === undefined) return [];
    if (value instanceof Dict) {
      this.spend(value.entries.size);
      return value.sorted();
    }
    if (typeof value !== 'bigint' && !Array.isArray(value)) {
      mismatch('a list, map or integer to range over', value);
    }
    const isCount = typeof value === 'bigint';
    const length = isCount ? Math.max(0, Number(value)) : value.length;
    this.spend(length);
    return Array.from({ length }, (_, n) => [BigInt(n), isCount ? BigInt(n) : value[n]]);
  }

  private evaluate(expression: Expression, dot: Value): Value {
    this.spend(1);
    switch (expression.kind) {
      case 'literal':
        return expression.value;
      case 'dot':
        return dot;
      case 'variable':
        return this.variable(expression.name).value;
      case 'fields': {
        const base = this.evaluate(expression.of, dot);
        this.spend(expression.names.length);
        return at(expression.line, '', () => expression.names.reduce(fieldOf, base));
      }
      case 'call':
        return at(expression.line, `${expression.name}: `, () => this.call(expression, dot));
    }
  }

  private call({ callee, operands }: Expression & { kind: 'call' }, dot: Value): Value {
    const { min, max, apply, stopsAt } = callee;
    if (operands.length < min || operands.length > max) {
      const count = min === max ? min : operands.length < min ? `at least ${min}` : `up to ${max}`;
      throw new ValueError(`takes ${count} argument(s), and was given ${operands.length}`);
    }
    const values: Value[] = [];
    for (const operand of operands) {
      const value = this.evaluate(operand, dot);
      if (stopsAt?.(value)) return value;
      values.push(value);
    }
    this.chargeFor(values);
    const result = apply(values);
    if (typeof result === 'string') checkLength(result.length);
    this.chargeFor(result);
    return result;
  }

  /**
   * Spends steps on a value as if it were printed. This keeps functions and printing from getting a
   * value that contains itself, or that expands hugely because it holds the same list many times.
   */
  private chargeFor(value: Value, depth = 0): void {
    if (depth > MAX_DEPTH) throw new ValueError('a value contains itself, or is nested too deep');
    this.spend(typeof value === 'string' ? 1 + value.length / CHARACTERS_PER_STEP : 1);
    for (const part of partsOf(value)) this.chargeFor(part, depth + 1);
  }

  private spend(steps: number): void {
    this.steps += steps;
    if (this.steps > MAX_STEPS) throw new ValueError(`the template takes over ${MAX_STEPS} steps`);
  }

  private write(text: string): void {
    checkLength(this.output.length + text.length);
    this.output += text;
  }

  private bind({ variables, declares }: Pipeline, values: Value[]): void {
    for (const [index, name] of variables.entries()) {
      if (declares) this.variables.push({ name, value: values[index] });
      else this.variable(name).value = values[index];
    }
  }

  private variable(name: string): { value: Value } {
    const variable = this.variables.findLast((each) => each.name === name);
    if (!variable) throw new ValueError(`${name} is not declared here`);
    return variable;
  }

  private scoped(action: () => Jump): Jump {
    const outer = this.variables.length;
    const jump = action();
    this.variables.length = outer;
    return jump;
  }
}

function fieldOf(value: Value, name: string): Value {
  if (value instanceof Struct) return value.get(name);
  if (value instanceof Dict) return value.entries.get(name);
  if (value === undefined) return undefined;
  throw new ValueError(`a value of type ${typeOf(value)} has no field ${name}`);
}

function partsOf(value: Value): Value[] {
  if (value instanceof Struct) return value.fields.map((field) => field.value);
  if (value instanceof Dict) return [...value.entries].flat();
  return Array.isArray(value) ? value : [];
}

function at<T>(line: number, prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof ValueError ? new TemplateError(line, prefix + error.message) : error;
  }
}
