// The table of nodes, and the figures of this one.

const FEW_NODES = 12;  // With more, the table scrolls, so those in trouble come first.

// What heartbeats say of each node, under what the census says. A census lists no retired node.
function nodesOf(status, cluster) {
  const self = {
    ...status, up: true, can_vote: status.disk.ok || isSlow(status.disk),
    disk_full: status.disk.code === "NoSpace", disk_slow: isSlow(status.disk),
  };
  const led = new Map(status.masters.map((share) => [share.node, share.groups]));
  const heard = new Map([self, ...status.peers].map(
    (node) => [node.node, {...node, groups: null, masters: led.get(node.node) ?? 0}]));
  const known = (node) => Object.entries(node).filter(([, value]) => value !== null);
  const nodes = cluster?.nodes.map((node) => ({
    can_vote: true, ...heard.get(node.node), ...Object.fromEntries(known(node)),
    no_member: node.groups === 0 && cluster.groups.unknown === 0,
  }));
  return nodes ?? [...heard.values()].sort((a, b) => Number(BigInt(a.node) - BigInt(b.node)));
}

function stateOf(node) {
  if (!node.up) return ["critical", node.down_for_ms ? `down ${span(node.down_for_ms)}` : "down"];
  if (node.disk_full) return ["warning", "disk full"];
  if (!node.can_vote) return ["critical", "disk failed"];
  if (node.disk_slow) return ["warning", "disk slow"];
  return node.master_priority === 0 ? ["warning", "drained"] : ["good", "up"];
}

function standingOf(node, status) {
  if (!isFounded(status) && node.node !== status.node) return ["muted", "see “Not ready”"];
  const [tone, state] = stateOf(node);
  const listed = ["dead", "leaving", "retired"].includes(node.state) && node.state;
  return [listed && tone === "good" ? "notice" : tone,
          [state, listed, isFounded(status) && node.no_member && "no member"]
            .filter(Boolean).join(", ")];
}

function softwareOf(node) {
  return node.release && `release ${node.release}` +
    (node.smids ? ` · version ${node.application_version} · SMIDs ${node.smids.join(", ")}` : "");
}

// "release 1.1, version 2 on 5 nodes · release 1.0, version 0 on 1 node"
function releasesOf(nodes) {
  const tally = new Map();
  for (const node of nodes.filter((any) => any.release)) {
    const name = `release ${node.release}, version ${node.application_version}`;
    tally.set(name, (tally.get(name) ?? 0) + 1);
  }
  return [...tally].map(([name, nodes]) => `${name} on ${plural(nodes, "node")}`).join(" · ");
}

function showNodes(status, cluster) {
  const nodes = nodesOf(status, cluster);
  const most = Math.max(1, ...nodes.map((node) => node.groups ?? 0));
  const figure = (value, show) =>
    element("td", "number", Number.isFinite(value) ? show(value) : "–");
  const rows = nodes.map((node) => [node, standingOf(node, status)]);
  if (rows.length > FEW_NODES) rows.sort((a, b) => (a[1][0] === "good") - (b[1][0] === "good"));
  fill(byId("nodes"), rows.map(([node, [tone, state]]) => element("tr", "",
    element("td", "", node.node === status.node
      ? element("b", "", `Node ${node.node} (this)`) : `Node ${node.node}`),
    element("td", "muted wide", node.address),
    element("td", "wide", node.zone),
    element("td", "muted wide", softwareOf(node)),
    element("td", tone, state),
    figure(node.groups, count),
    element("td", "share wide", bar((node.groups ?? 0) / most)),
    figure(node.masters, count),
    figure(node.disk_free_bytes, size))));
  fill(byId("node-count"),
    `${count(nodes.filter((node) => node.up).length)} of ${count(nodes.length)} up · `,
    releasesOf(nodes));
  fill(byId("storage"),
    `This node has ${size(status.log_bytes)} of log, and ${size(status.queued_bytes)} in queues.`);
  showRepairs(status);
  showSecurity(status.security);
}

function showSecurity(security) {
  if (!security) return fill(byId("security"));
  const {certificates, keys, accepts_plaintext: open, plaintext_peers: peers} = security;
  const means = [certificates && "certificates", ...keys.map((key) => `key ${key}`),
                 open && "plaintext"].filter(Boolean);
  fill(byId("security"), `Peers connect with ${means.join(" or ")}.`,
    open && means.length > 1 && ` In plaintext now: ${peers.join(", ") || "none"}.`);
}

function showRepairs({repairs, scrubs}) {
  const made = ["value", "record", "checkpoint", "replica"]
    .filter((kind) => repairs[`${kind}s`] > 0).map((kind) => plural(repairs[`${kind}s`], kind));
  fill(byId("repairs"), `Since its start it has finished ${plural(scrubs, "scrub")}, and repaired `,
    made.length > 0 ? `${made.join(", ")}. The last repair: ${repairs.last}` : "nothing.");
}
