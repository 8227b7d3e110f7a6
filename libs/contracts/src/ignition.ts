export function isIgnition(text: string): boolean {
  try {
    return /"ignition":\{.*"version":"/.test(JSON.stringify(JSON.parse(text)));
  } catch {
    return false;
  }
}
