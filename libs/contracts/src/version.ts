/** softmetal's own, as in package.json and the chart. */
export const VERSION = '0.1.0';
