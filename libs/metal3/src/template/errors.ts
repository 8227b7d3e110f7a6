/** A fault in a template, at a line of its own text. */
export class TemplateError extends Error {
  constructor(
    readonly line: number,
    cause: string,
  ) {
    super(`line ${line}: ${cause}`);
  }
}

/** A fault in a value. The evaluator knows the line, and makes it a TemplateError. */
export class ValueError extends Error {}
