// What heads the page: the worst that is known, its causes, and the checks of this node.

const READS = /^synodctl (status|cluster|groups|members)( \d+| --wait=\w+)?$| --help$/;

let readOnly = false;
let ownNode = "";

// Until a node knows its cluster, no peer counts as up.
const isFounded = (status) => status.cluster_id !== "0";

const isSlow = (disk) => disk.code === "DeadlineExceeded";

function effectOf(text) {
  if (READS.test(text)) return "only reads";
  if (readOnly) return "needs a token, and this server was started without one";
  const effect = text.startsWith("synodctl skip ") ? "drops that command for good"
    : text.startsWith("synodctl decommission ") ? "retires that node's id for good"
    : "makes a change that is safe to repeat";
  return `${effect}; add --token_file=PATH`;
}

// `node` is the one that the command must ask, if any. Only our own admin address is known.
function command(text, node = null) {
  const host = /^[\w.:-]+$/.test(location.host) ? location.host : `'${location.host}'`;
  const elsewhere = node !== null && node !== ownNode;
  return element("span", "command",
    element("code", "", elsewhere ? text : `${text} --admin=${host}`), " ",
    element("span", "muted", elsewhere && `with the --admin of node ${node}; `, effectOf(text)));
}

// One node that is down touches every group, and must not hide a group that is stuck. The third
// value is the cause that the headline stands for, if any.
function verdictOf(status, cluster) {
  const {total, critical, no_master: unled, in_trouble: troubled} = status.groups;
  const some = (number, one, many) =>
    `${count(number)} of ${plural(total, "group")} ${number === 1 ? one : many}`;
  const worst = cluster?.causes[0];
  const failing = worst?.kind === "replica_failing";
  const led = () => [worst.severity, worst.message, worst];
  if (!status.live.ok) return ["critical", "This node is stuck"];
  if (!status.directory.ok) return ["critical", "This node cannot use its data directory"];
  if (worst?.severity === "critical" && !(failing && critical > 0)) return led();
  // The cluster knows better whether a group lacks a master, or is only between two.
  if (critical > (cluster && !failing ? unled : 0)) {
    return ["critical", `${some(critical, "is", "are")} stuck on this node`];
  }
  if (worst?.severity === "warning") return led();
  const busy = cluster?.causes.find((cause) => /^(decommissioning|moving)$/.test(cause.kind));
  if (busy) return ["notice", busy.message, busy];
  if (!status.ready.ok) return ["critical", "This node is not ready"];
  if (troubled > 0) return ["warning", some(troubled, "has a warning", "have warnings")];
  const known = cluster ? cluster.groups.total - cluster.groups.unknown : total;
  if (known === 0) return ["warning", "This node holds no group"];
  const whose = !cluster ? " of this node" : cluster.groups.unknown > 0 ? " that are known" : "";
  if (known === 1) return ["good", `The one group${cluster ? "" : whose} is healthy`];
  return ["good", `All ${count(known)} groups${whose} are healthy`];
}

function causeOf(cause, heads) {
  return element("div", `cause ${cause.severity}`,
    element("p", "", !heads && element("b", cause.severity, `${cause.message}. `),
      [cause.detail.replace(/[^.]$/, "$&."), cause.advice].join(" ").trim()),
    cause.command && command(cause.command, cause.command_node));
}

function checksOf(status, cluster) {
  const note = (tone, title, ...why) =>
    element("p", "failed", element("b", tone, `✗ ${title}: `), ...why);
  const check = (result, good, bad, tone = "critical") =>
    result.ok ? element("p", "good", `✓ ${good}`) : note(tone, bad, result.message);
  const down = status.peers.filter((peer) => !peer.up).map((peer) => `node ${peer.node}`);
  return element("div", "checks",
    element("p", "muted", "This node:"),
    !cluster && isFounded(status) && down.length > 0 &&
      note("warning", "No answer from", down.join(", ")),
    check(status.live, "Live", "Not live"),
    check(status.ready, "Ready", "Not ready"),
    isSlow(status.disk) ? note("warning", "Disk is slow", status.disk.message)
      : check(status.disk, "Disk works", "Disk"),
    status.problems.map((problem) => note("critical", PROBLEM_TITLES[problem.kind],
      problem.message, element("br"), problem.advice, " ", command(problem.command))),
    check(status.safe_to_stop, "Safe to stop", "Not safe to stop", "warning"),
    !status.clock.ok && note("warning", "Clock", status.clock.message),
    status.restart_heals && note("critical", "The log has failed",
      "restart the node. It sets the log aside once the others can do without it."),
    status.trimming_paused &&
      note("warning", "Trimming is paused", command("synodctl trimming resume")));
}

// `cluster` is absent while the node gives no census.
function showVerdict(status, cluster) {
  [readOnly, ownNode] = [status.read_only, status.node];
  const [tone, headline, head] = verdictOf(status, cluster);
  const others = cluster?.causes.filter((cause) => cause !== head && cause.kind !== "directory");
  fill(byId("verdict"),
    element("p", `headline ${tone}`, headline),
    head && causeOf(head, true),
    others?.map((cause) => causeOf(cause, false)),
    checksOf(status, cluster));
  document.title = `${headline} · node ${status.node} · Synod`;
  fill(byId("identity"), `node ${status.node} of cluster “${status.cluster_name}”`);
  fill(byId("footer"), isFounded(status)
    ? `Cluster id ${status.cluster_id}` : "This node has not founded or joined a cluster yet.");
}
