import type { TemplateFunction } from './functions/signature';
import type { Value } from './values';

export type Expression = { line: number } & (
  | { kind: 'literal'; value: Value }
  | { kind: 'dot' }
  | { kind: 'variable'; name: string }
  | { kind: 'fields'; of: Expression; names: string[] }
  // `a | f b` is the call `f b a`.
  | { kind: 'call'; name: string; callee: TemplateFunction; operands: Expression[] }
);

export interface Pipeline {
  /** What stands before := or =. Only range takes two. */
  variables: string[];
  declares: boolean;
  value: Expression;
}

export interface Block {
  kind: 'if' | 'with' | 'range';
  line: number;
  pipeline: Pipeline;
  body: Node[];
  otherwise: Node[];
}

export type Node =
  | { kind: 'text'; line: number; text: string }
  | { kind: 'action'; line: number; pipeline: Pipeline }
  | { kind: 'break' | 'continue'; line: number }
  | Block;
