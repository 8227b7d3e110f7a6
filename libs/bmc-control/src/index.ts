/** A gateway's control socket, in the folder of its state. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { bmcControl } from '@softmetal/contracts';
import { ControlSocket, type Handlers } from './socket';

export { ControlSocket };

export const gatewaySocket = new ControlSocket('control.sock', 'the gateway', bmcControl);
export type ControlHandlers = Handlers<typeof bmcControl>;

export const hasControlSocket = (folder: string): boolean =>
  existsSync(join(folder, gatewaySocket.fileName));

export const askGateway: typeof gatewaySocket.ask = (...request) => gatewaySocket.ask(...request);
