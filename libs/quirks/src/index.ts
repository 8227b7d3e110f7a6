export type { Answer, BmcFacts, Exchange, Json, Transformation } from './exchange';
export { QUIRK_NAMES, type QuirkName, QUIRKS } from './quirks';
export { type Vendor, VENDOR_NAMES, type VendorName, VENDORS } from './vendors';
