import { Button, Center, Code, Paper, PasswordInput, Stack, Text, Title } from '@mantine/core';
import { useState } from 'react';
import { logIn, useSession } from './cluster/session';

export function LoginPage() {
  const [token, setToken] = useState('');
  const { wasRefused } = useSession();
  return (
    <Center mih="100vh" p="md" component="main">
      <Paper withBorder p="xl" w={440}>
        <form
          onSubmit={(event) => {
            event.preventDefault();
            logIn(token.trim());
          }}
        >
          <Stack>
            <Title order={1} size="h2">
              softmetal
            </Title>
            <Text size="sm">
              Open the link that <Code>softmetal get dashboard</Code> prints, or paste its token
              here.
            </Text>
            <PasswordInput
              label="Token"
              autoFocus
              value={token}
              onChange={({ target }) => setToken(target.value)}
              error={wasRefused && 'That token is wrong, or has been replaced.'}
            />
            <Button type="submit" disabled={token.trim() === ''}>
              Log in
            </Button>
          </Stack>
        </form>
      </Paper>
    </Center>
  );
}
