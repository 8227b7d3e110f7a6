/** Action buttons, the confirmation of a destructive action, and the notice of an action's result. */
import { Button, type ButtonProps, Group, Modal, Notification, Stack, Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { displayName, type FleetRef } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { useSession } from '../cluster/session';
import { Store } from '../cluster/store';

interface Notice {
  text: string;
  isError: boolean;
}

const notices = new Store<Notice[]>([]);
const SHOWN_MS = 5000;

const dismiss = (notice: Notice): void =>
  notices.set(notices.value.filter((each) => each !== notice));

/** An error stays until it is closed. */
function notify(notice: Notice): void {
  notices.set([...notices.value.slice(-3), notice]);
  if (!notice.isError) setTimeout(() => dismiss(notice), SHOWN_MS);
}

export function Notices() {
  return (
    <Stack className="notices" gap="xs">
      {notices.use().map((notice, index) => (
        <Notification
          key={index}
          withBorder
          role={notice.isError ? 'alert' : 'status'}
          color={notice.isError ? 'red' : 'teal'}
          title={notice.isError ? 'That did not work' : undefined}
          closeButtonProps={{ 'aria-label': 'Close' }}
          onClose={() => dismiss(notice)}
        >
          {notice.text}
        </Notification>
      ))}
    </Stack>
  );
}

export interface Loss {
  /** Such as "Wipe 3 machines". It is the title, and the text of the button. */
  action: string;
  text: string;
}

const question = new Store<(Loss & { answer: (isYes: boolean) => void }) | undefined>(undefined);

export function Confirmation() {
  const asked = question.use();
  const answer = (isYes: boolean) => () => {
    question.set(undefined);
    asked?.answer(isYes);
  };
  return (
    <Modal
      opened={!!asked}
      onClose={answer(false)}
      title={`${asked?.action ?? ''}?`}
      withCloseButton={false}
      transitionProps={{ duration: 0 }}
      centered
    >
      <Text size="sm">{asked?.text}</Text>
      <Group justify="end" mt="lg">
        <Button variant="default" onClick={answer(false)} data-autofocus>
          Cancel
        </Button>
        <Button color="red" onClick={answer(true)}>
          {asked?.action}
        </Button>
      </Group>
    </Modal>
  );
}

export const confirm = (loss: Loss): Promise<boolean> =>
  new Promise((answer) => question.set({ ...loss, answer }));

const MAX_NAMED = 12;

export function namesOf(refs: FleetRef[]): string {
  const more = refs.length > MAX_NAMED ? ` and ${refs.length - MAX_NAMED} more` : '';
  return refs.slice(0, MAX_NAMED).map(displayName).join(', ') + more;
}

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

/** Shows the failure of `work`, or the text that it returns. */
export async function attempt(work: () => Promise<unknown>): Promise<void> {
  try {
    const result = await work();
    if (typeof result === 'string') notify({ text: result, isError: false });
  } catch (error) {
    notify({ text: messageOf(error), isError: true });
  }
}

interface ActionProps extends ButtonProps {
  children: ReactNode;
  /** If this is given, the user is asked first. */
  loss?: Loss;
  run: () => Promise<unknown>;
}

/** A button that changes something. The read-only token gets it disabled. */
export function Action({ run, loss, disabled, ...rest }: ActionProps) {
  const [isBusy, setBusy] = useState(false);
  const { readOnly } = useSession();
  async function onClick(): Promise<void> {
    if (isBusy || (loss && !(await confirm(loss)))) return;
    setBusy(true);
    await attempt(run);
    setBusy(false);
  }
  // Mantine's own `loading` disables the button, which would take the keyboard's focus away.
  return (
    <Button
      size="xs"
      variant={loss ? 'light' : 'default'}
      color={loss && 'red'}
      disabled={readOnly || disabled}
      aria-busy={isBusy}
      onClick={() => void onClick()}
      {...rest}
    />
  );
}
