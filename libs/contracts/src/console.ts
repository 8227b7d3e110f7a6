/**
 * A machine's serial port is reached by an HTTP upgrade on its Redfish port, with the operator
 * token in X-Auth-Token. This is both the ALPN name and the Upgrade token. Raw bytes follow.
 */
export const CONSOLE_PROTOCOL = 'softmetal-console';

/** Followed by the machine's UUID. */
export const CONSOLE_PATH = '/console/';
