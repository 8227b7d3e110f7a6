export { fleetLabels, isPassedOn, LABELS, REMOVE_ANNOTATION, SECRET_SUFFIXES } from './names';
export {
  type BareMetalHost,
  explainRefusal,
  type Rendered,
  renderBareMetalHosts,
  rootDeviceHintsOf,
  schemeProblem,
  wantsBareMetalHosts,
} from './render';
export { bootMacOf, type FleetSource } from './source';
export { parseTemplate, TemplateError } from './template';
