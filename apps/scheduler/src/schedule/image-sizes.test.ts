import 'reflect-metadata';
import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { Bus } from '@softmetal/bus';
import { subjects } from '@softmetal/contracts';
import { startNats } from '@softmetal/rig';
import { ImageSizes } from './image-sizes';

Logger.overrideLogger(false);

let nats, bus;
beforeEach(async () => {
  nats = await startNats();
  bus = await Bus.connect({ url: nats.url, source: '/test' });
});
afterEach(async () => {
  jest.restoreAllMocks();
  await bus.close();
  await nats.stop();
});

/** Each host answers with its size, or with an error if it has none. */
function hostsWith(sizes) {
  const asked = [];
  const hosts = sizes.map((sizeMiB, index) => {
    const name = `hv${index}`;
    const [type, data] = sizeMiB
      ? ['dev.softmetal.reply', { sizeMiB }]
      : ['dev.softmetal.error', { code: 'Refused', message: 'there is no route to the server' }];
    const reply = JSON.stringify({ specversion: '1.0', id: name, source: '/host', type, data });
    bus.connection.subscribe(subjects.hostImage(name), {
      callback: (_, request) => void (asked.push(name) && request.respond(reply)),
    });
    return [name, { host: { name, labels: {}, features: ['image-size'] } }];
  });
  return { hosts: new Map(hosts), asked };
}

const recordWith = (image) => ({
  state: 'active',
  fleet: {
    metadata: { namespace: 'default', name: 'lab' },
    spec: { machineSets: [{ disks: [{ image }] }] },
  },
});

test('every host is asked about a volume, and the largest size counts', async () => {
  const { hosts } = hostsWith([10, undefined, 20, 10, 30]);
  const { imageMiB } = await new ImageSizes(bus).measured(recordWith({ volume: 'base' }), hosts);
  expect(Object.values(imageMiB)).toEqual([30]);
});

test('a retry asks other hosts about a URL than those that could not reach it', async () => {
  const { hosts, asked } = hostsWith([undefined, undefined, undefined, undefined, 30]);
  const record = recordWith({ url: 'http://images.example/base.qcow2' });
  const snapshot = { hosts, fleets: new Map([['default/lab', record]]) };
  const stored = [];
  const writer = { putFleet: ({ imageMiB }) => stored.push(...Object.values(imageMiB)) };
  const images = new ImageSizes(bus);

  await images.measureDue(snapshot, writer);
  expect([asked.splice(0), stored]).toEqual([['hv0', 'hv1', 'hv2'], []]);
  expect(images.isDue(snapshot)).toBe(false);

  jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 60_000);
  await images.measureDue(snapshot, writer);
  expect([asked, stored]).toEqual([['hv3', 'hv4', 'hv0'], [30]]);
});
