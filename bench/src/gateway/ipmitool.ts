import { execa } from 'execa';
import { insist } from '../measure';
import { LOGIN } from './fleet';

export interface IpmiAddress {
  host: string;
  port: number;
}

/** Logs in once, with the one cipher suite that virtualbmc has. Gives each "on" or "off" it is told. */
export async function ipmitool(
  { host, port }: IpmiAddress,
  ...command: string[]
): Promise<string[]> {
  const login = ['-U', LOGIN.username, '-P', LOGIN.password, '-C', '3'];
  const bmc = ['-I', 'lanplus', '-H', host, '-p', String(port)];
  const { stdout } = await execa('ipmitool', [...bmc, ...login, ...command]);
  return stdout.match(/(?<=^Chassis Power is )(on|off)$/gm) ?? [];
}

export async function ipmiPower(address: IpmiAddress): Promise<string> {
  const [power] = await ipmitool(address, 'power', 'status');
  insist(power !== undefined, `port ${address.port} tells the power`);
  return power;
}
