import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import { useEffect, useMemo, useRef, useState } from 'react';
import type { FleetRef } from '@softmetal/contracts';
import { useSession } from '../cluster/session';
import { Quiet } from '../parts/layout';
import { leaveOnEscapeKey, useAttachment } from './attachment';

/** A long paste is sent in pieces, which stay below the limit of a frame. */
const FRAME_BYTES = 16_384;

export default function SerialConsole({ machine }: { machine: FleetRef }) {
  const { readOnly } = useSession();
  const element = useRef<HTMLDivElement>(null);
  const [terminal, setTerminal] = useState<Terminal>();
  useEffect(() => {
    if (!element.current) return undefined;
    // A guest's output cannot make a link that the browser would open.
    const made = new Terminal({
      scrollback: 10_000,
      fontSize: 14,
      disableStdin: readOnly,
      linkHandler: { activate: () => undefined },
    });
    const fit = new FitAddon();
    const sizes = new ResizeObserver(() => fit.fit());
    made.loadAddon(fit);
    made.open(element.current);
    sizes.observe(element.current);
    setTerminal(made);
    return () => {
      sizes.disconnect();
      made.dispose();
    };
  }, [readOnly]);

  const use = useMemo(
    () =>
      terminal &&
      ((socket: WebSocket) => {
        const typing = terminal.onData((text) => {
          const bytes = new TextEncoder().encode(text);
          for (
            let at = 0;
            at < bytes.length && socket.readyState === WebSocket.OPEN;
            at += FRAME_BYTES
          )
            socket.send(bytes.subarray(at, at + FRAME_BYTES));
        });
        socket.addEventListener('message', ({ data }: MessageEvent<ArrayBuffer>) =>
          terminal.write(new Uint8Array(data)),
        );
        socket.addEventListener('close', () => typing.dispose());
      }),
    [terminal],
  );
  const problem = useAttachment(machine, 'console', use);
  return (
    <>
      <div className="display" onKeyDownCapture={leaveOnEscapeKey}>
        <div ref={element} />
      </div>
      <Quiet>
        {problem ??
          (readOnly
            ? 'Attached. This token cannot type.'
            : 'Attached. Click to type; Ctrl-] leaves.')}
      </Quiet>
    </>
  );
}
