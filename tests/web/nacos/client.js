// Runs npm's Nacos client for nacos_test.py. Each line of input is [method, arguments...], and each
// line of output its result. "seen" gives the ports and health in each report of the subscription.
'use strict';
const readline = require('readline');
const { NacosNamingClient } = require('nacos-naming');

const quiet = () => {};
const client = new NacosNamingClient({
  serverList: process.argv[2],
  username: 'nacos',
  password: process.env.NACOS_PASSWORD,
  logger: { debug: quiet, info: quiet, warn: quiet, error: console.error },
});

const reports = [];
client.seen = () => reports;
client.follow = service => client.subscribe(service, hosts => {
  reports.push(hosts.map(host => [host.port, host.healthy]));
});

async function main() {
  await client.ready();
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [method, ...args] = JSON.parse(line);
    console.log(JSON.stringify(await client[method](...args) ?? null));
  }
  process.exit(0);
}

main();
