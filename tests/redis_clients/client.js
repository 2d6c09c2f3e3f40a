// Usage: node client.js LIBRARY SCENARIO URL OTHER_URL
// Runs a scenario through npm's `redis` or `ioredis`, which is given nothing but the address. Both
// addresses lead to the same data.
'use strict';
const assert = require('node:assert/strict');

const [library, scenario, url, otherUrl] = process.argv.slice(2);

// Each wraps what the two libraries spell differently.
const libraries = {
  async redis(address) {
    const {createClient, WatchError} = require('redis');
    const client = await createClient({url: address}).connect();
    return {
      client,
      call: (...words) => client.sendCommand(words),
      setFor: (key, value, seconds) =>
        client.set(key, value, {expiration: {type: 'EX', value: seconds}, condition: 'NX'}),
      mget: (...keys) => client.mGet(keys),
      size: () => client.dbSize(),
      pages: (MATCH, COUNT) => client.scanIterator({MATCH, COUNT}),
      pipeline: (commands) => commands
          .reduce((batch, words) => batch.addCommand(words), client.multi()).execAsPipeline(),
      exec: (batch) => batch.exec().catch((error) => {
        if (error instanceof WatchError) return null;
        throw error;
      }),
      close: () => client.close(),
    };
  },

  async ioredis(address) {
    const client = new (require('ioredis'))(address);
    await require('node:events').once(client, 'ready');
    const values = (replies) => replies && replies.map(([error, value]) => error ?? value);
    return {
      client,
      call: (...words) => client.call(...words),
      setFor: (key, value, seconds) => client.set(key, value, 'EX', seconds, 'NX'),
      mget: (...keys) => client.mget(keys),
      size: () => client.dbsize(),
      pages: (match, count) => client.scanStream({match, count}),
      pipeline: (commands) => client.pipeline(commands).exec().then(values),
      exec: (batch) => batch.exec().then(values),
      close: () => client.quit(),
    };
  },
};

const range = (count) => Array.from({length: count}, (_, i) => i);

const scenarios = {
  async handshake({client, call}) {
    // ioredis would fall back to RESP2 without a word.
    assert.match(String(await call('CLIENT', 'INFO')), / resp=3\b/);
    assert.equal(await call('CLIENT', 'GETNAME'), null);
    assert.equal(await call('CLIENT', 'SETNAME', 'app'), 'OK');
    assert.equal(await call('CLIENT', 'GETNAME'), 'app');
    assert.ok(await call('CLIENT', 'ID') > 0);
    assert.match(await client.info('server'), /^# Server\r\nredis_version:7\./);
    assert.equal(await client.ping(), 'PONG');
  },

  async strings({client, setFor, mget}, other) {
    assert.deepEqual([await client.get('a'), await client.type('a')], [null, 'none']);
    assert.deepEqual([await setFor('a', 'é\r\n', 1000), await setFor('a', 'x', 1)], ['OK', null]);
    assert.deepEqual([await other.client.get('a'), await client.type('a')], ['é\r\n', 'string']);
    assert.ok(await client.ttl('a') > 900);
    await assert.rejects(client.incr('a'), /not an integer/);
    assert.equal(await client.incr('n'), 1);
    assert.deepEqual(await mget('n', 'none', 'a'), ['1', null, 'é\r\n']);
    assert.equal(await client.del(['a', 'n', 'none']), 2);
  },

  async transactions({client, exec}, other) {
    const batch = () => client.multi().incr('{t}n').get('{t}none').type('{t}n').get('{t}n');
    assert.deepEqual(await exec(batch()), [1, null, 'string', '1']);
    await client.watch('{t}n');
    await other.client.incr('{t}n');
    assert.equal(await exec(batch()), null);
    await client.watch('{t}n');
    assert.deepEqual(await exec(batch()), [3, null, 'string', '3']);
  },

  async pipelines({client, pipeline}) {
    const expected = range(300).map((i) => Math.floor(i / 10) + 1);
    assert.deepEqual(await pipeline(range(300).map((i) => ['incr', `p${i % 10}`])), expected);
    assert.deepEqual(await Promise.all(range(300).map((i) => client.incr(`q${i % 10}`))), expected);
  },

  async scans({pipeline, pages, size, call}, other) {
    const before = await size();
    const keys = range(200).map((i) => `scanned:${i}`).sort();
    await pipeline(keys.map((key) => ['set', key, 'v']));
    const seen = new Set();
    for await (const page of pages('scanned:*', 7)) page.forEach((key) => seen.add(key));
    assert.deepEqual([...seen].sort(), keys);
    assert.equal(await size(), before + keys.length);

    // As programs do that keep the cursor as a number, and take connections from a pool.
    let cursor = 0;
    let turn = 0;
    do {
      const [next, page] = await (turn++ % 2 ? call : other.call)(
          'SCAN', String(cursor), 'MATCH', 'scanned:*', 'COUNT', '7');
      if (page.length > 0) await call('DEL', ...page);
      cursor = Number(next);
    } while (cursor !== 0);
    assert.equal(await size(), before);
  },

  // The rest is for synod-kv only.
  async scripts({call}) {
    await assert.rejects(call('EVAL', 'return 1', '0'), /runs no scripts/);
  },

  async outage({client}) {
    const outcomes = await Promise.allSettled(range(50).map((i) => client.incr(`o${i}`)));
    for (const {reason} of outcomes) assert.match(reason.message, /^(UNKNOWN|ERR .*not executed)/);
    assert.equal(await client.ping(), 'PONG');
  },
};

async function main() {
  const connections = [await libraries[library](url), await libraries[library](otherUrl)];
  for (const {client} of connections) {
    client.on('error', assert.ifError);
    client.on('reconnecting', () => assert.fail('the connection was lost'));
  }
  for (const name of scenario.split(',')) await scenarios[name](...connections);
  for (const {close} of connections) await close();
  console.log('passed');
}

main();
