/** The credentials that have been issued. Each has a file, so that commands need no lock. */
import { createHash, randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hash } from 'bcryptjs';
import * as z from 'zod';
import { type Holder, userOf } from '@softmetal/bus';
import { format } from '@softmetal/contracts';
import { listIfPresent, readRecord, writeRecord } from '@softmetal/state-folder';

const User = z.object({
  format,
  kind: z.enum(['host', 'publisher']),
  name: z.string(),
  hosts: z.array(z.string()).optional(),
  /** A bcrypt hash. */
  password: z.string(),
  issuedAt: z.string(),
});
export type User = z.infer<typeof User>;

/** The least that bcrypt allows: 192 random bits need no stretching. */
const BCRYPT_COST = 4;

export const newPassword = (): string => randomBytes(24).toString('hex');

export async function newUser(holder: Holder, password: string): Promise<User> {
  const issuedAt = new Date().toISOString();
  return { format: 1, ...holder, password: await hash(password, BCRYPT_COST), issuedAt };
}

const folderOf = (stateDir: string): string => join(stateDir, 'credentials');

/** The file is named by a digest, because a host's name may be too long for a file name. */
function pathOf(stateDir: string, holder: Holder): string {
  const digest = createHash('sha256').update(userOf(holder)).digest('hex').slice(0, 32);
  return join(folderOf(stateDir), `${digest}.json`);
}

export function findUser(stateDir: string, holder: Holder): Promise<User | undefined> {
  return readRecord(pathOf(stateDir, holder), User);
}

export function saveUser(stateDir: string, user: User): Promise<void> {
  return writeRecord(pathOf(stateDir, user), user);
}

export function removeUser(stateDir: string, holder: Holder): Promise<void> {
  return rm(pathOf(stateDir, holder), { force: true });
}

export async function listUsers(stateDir: string): Promise<User[]> {
  const names = await listIfPresent(folderOf(stateDir));
  const users: User[] = [];
  for (const name of names.filter((each) => each.endsWith('.json'))) {
    const user = await readRecord(join(folderOf(stateDir), name), User);
    if (user) users.push(user);
  }
  return users.sort((a, b) => userOf(a).localeCompare(userOf(b)));
}
