/** A program: node:http and nothing else, which answers each path of a JSON file with its text. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const [host, port, file = ''] = process.argv.slice(2);
const texts = JSON.parse(readFileSync(file, 'utf8')) as Record<string, string>;
const bodies = new Map(Object.entries(texts).map(([path, text]) => [path, Buffer.from(text)]));

createServer(({ url = '' }, response) => {
  const body = bodies.get(url);
  response.statusCode = body === undefined ? 404 : 200;
  response.setHeader('content-type', 'application/json').end(body);
}).listen(Number(port), host, () => console.log('listening'));
