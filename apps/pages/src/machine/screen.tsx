import { Button, Group } from '@mantine/core';
import RFB from '@novnc/novnc';
import { useMemo, useRef } from 'react';
import type { FleetRef } from '@softmetal/contracts';
import { useSession } from '../cluster/session';
import { Quiet } from '../parts/layout';
import { leaveOnEscapeKey, useAttachment } from './attachment';

/** Each start of a guest is another VNC server, so the screen connects anew after a power cycle. */
export default function Screen({ machine, isOn }: { machine: FleetRef; isOn: boolean }) {
  const { readOnly } = useSession();
  const element = useRef<HTMLDivElement>(null);
  const viewer = useRef<RFB>(undefined);
  const use = useMemo(() => {
    if (!isOn) return undefined;
    return (socket: WebSocket) => {
      if (!element.current) return;
      const settings = { scaleViewport: true, viewOnly: readOnly, background: 'transparent' };
      viewer.current = Object.assign(new RFB(element.current, socket), settings);
    };
  }, [isOn, readOnly]);
  const problem = useAttachment(machine, 'screen', use);
  const state = readOnly
    ? 'Attached. This token cannot type.'
    : 'Attached. Click to type; Ctrl-] leaves.';
  const canType = isOn && !readOnly && problem === undefined;
  return (
    <>
      <div className="display" onKeyDownCapture={leaveOnEscapeKey}>
        <div ref={element} />
      </div>
      <Group justify="space-between">
        <Quiet>
          {isOn ? (problem ?? state) : 'The machine is off. Its screen appears when it starts.'}
        </Quiet>
        <Group gap="xs">
          <Button
            size="xs"
            variant="default"
            disabled={!canType}
            onClick={() => viewer.current?.focus()}
          >
            Type on it
          </Button>
          <Button
            size="xs"
            variant="default"
            disabled={!canType}
            onClick={() => viewer.current?.sendCtrlAltDel()}
          >
            Send Ctrl-Alt-Del
          </Button>
        </Group>
      </Group>
    </>
  );
}
