import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { repositoryRoot } from '@softmetal/rig';
import { requireImages, ROOT } from './ironic.fixture';

/** Only the client sees the mounts. Its arguments are the root, its own folder, and Python's path. */
const ENTER = `
  root=$1; mount --no-mtab --bind "$2" "$root/mnt"; shift 2
  path=
  for folder; do
    target=/mnt/path-$#; shift
    mkdir -p "$root$target"; mount --no-mtab --bind "$folder" "$root$target"; path=$path:$target
  done
  PYTHONPATH=\${path#:} exec chroot "$root" python3 -B /mnt/workarounds.py`;

/** Runs workarounds.py with Debian 13's sushy and Ironic, or with those in `folders`. */
export function startClient({ host, gateway }, name, folders = []) {
  requireImages();
  const home = join(host.dir, name);
  mkdirSync(home);
  writeFileSync(join(home, 'ca.pem'), gateway.ca);
  copyFileSync(
    join(repositoryRoot, 'test/provisioners/workarounds.py'),
    join(home, 'workarounds.py'),
  );
  const python = execa('unshare', ['--mount', 'sh', '-ec', ENTER, 'sh', ROOT, home, ...folders], {
    env: { HOME: '/mnt', TMPDIR: '/mnt', REQUESTS_CA_BUNDLE: undefined, CURL_CA_BUNDLE: undefined },
    reject: false,
  });
  const replies = createInterface(python.stdout)[Symbol.asyncIterator]();

  return {
    /** Calls a function of that file, for one machine. */
    async call(name, { uuid, port, path, login }, ...args) {
      const bmc = { uuid, path, address: `https://127.0.0.1:${port}`, ...login };
      python.stdin.write(`${JSON.stringify([name, bmc, ...args])}\n`);
      const { done, value } = await replies.next();
      if (done) throw new Error(`The client has ended:\n${(await python).stderr}`);
      const { result, error } = JSON.parse(value);
      if (error) throw new Error(error);
      return result;
    },
    async stop() {
      python.kill();
      await python;
    },
  };
}
