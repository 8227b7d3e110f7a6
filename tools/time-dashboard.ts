/** Times the Machines page of the dashboard that `softmetal up` runs. It switches the first machine on and off. */
import { execa } from 'execa';
import { chromium } from 'playwright-core';

const ROUNDS = 10;

/** These run in the page. Each ends once the browser has drawn the result. */
const PRELUDE = `
  const frame = () => new Promise(requestAnimationFrame);
  const find = (selector) => document.querySelector(selector);
  const rowsText = () => find('[role=rowgroup]').textContent;
  async function time(act) {
    const [before, start] = [rowsText(), performance.now()];
    await act();
    while (rowsText() === before) await frame();
    await frame();
    return performance.now() - start;
  }`;
const STEPS = {
  'A frame while scrolling': `const start = performance.now();
    for (let n = 0; n < 20; n++, await frame()) find('.grid').scrollTop += round < ${ROUNDS / 2} ? 100 : -100;
    return (performance.now() - start) / 20;`,
  Sorting: `return time(() => find('[role=columnheader] button').click());`,
  Searching: `return time(() => history.replaceState(null, '', round % 2 ? '?' : '?q=worker-7'));`,
  'From a power request to its row': `await new Promise((resolve) => setTimeout(resolve, 1000));
    const [, namespace, name] = find('[role=rowgroup] a').pathname.slice(1).split('/');
    return time(() => void fetch('/api/v1/namespaces/' + namespace + '/machines/' + name + '/power', {
      method: 'POST',
      headers: { authorization: 'Bearer ' + localStorage.getItem('softmetal-token') },
      body: JSON.stringify({ action: find('[role=rowgroup] [role=row]').textContent.includes('Off') ? 'on' : 'off' }),
    }));`,
};

const { stdout: link } = await execa`bin/softmetal get dashboard`;
const { stdout: executablePath } = await execa`sh -c ${'command -v chromium'}`;
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const start = performance.now();
  await page.goto(/http\S+/.exec(link)?.[0].replace('#', 'machines#') ?? '');
  const count = await page.getByText(/^[\d,]+ machines$/).innerText({ timeout: 120_000 });
  console.log(`Loading ${count}: ${Math.round(performance.now() - start)} ms`);
  for (const [name, step] of Object.entries(STEPS)) {
    const times: number[] = [];
    for (let round = 0; round < ROUNDS; round++)
      times.push(await page.evaluate(`(async (round) => {${PRELUDE}${step}})(${round})`));
    const sorted = times.map(Math.round).sort((a, b) => a - b);
    console.log(`${name}: median ${sorted[ROUNDS / 2]} ms, worst ${sorted.at(-1)} ms`);
  }
} finally {
  await browser.close();
}
