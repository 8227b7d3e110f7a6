export * from './flags';
export type { Template } from './jsonpath/template';
export { outputOption } from './output-option';
export { runProgram } from './program';
export { parseSelector, selectorOption } from './selector';
