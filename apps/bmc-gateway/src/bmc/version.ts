/** softmetal's own, as in package.json. */
export const FIRMWARE_VERSION = '0.1.0';
