declare module '@novnc/novnc' {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, channel: WebSocket);
    scaleViewport: boolean;
    viewOnly: boolean;
    background: string;
    focus(): void;
    sendCtrlAltDel(): void;
  }
}
