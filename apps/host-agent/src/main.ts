// `softmetal doctor` is here, and not in the CLI, because it runs the agent's own checks.
await (process.argv[2] === 'doctor' ? import('./doctor') : import('./service'));

export {};
