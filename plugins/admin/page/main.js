// Polling, and the controls. The view is kept after the '#', so that it can be sent to somebody.

const PAGE_GROUPS = 50;
const PAUSE_MS = 2000;
const PATIENCE_MS = 5000;

let offset = 0;
let round = 0;  // Answers of an earlier round are dropped.
let timer = 0;
let answered = null;
let token = "";  // Only in memory, so that it goes with the tab.

// Null for 404, if that is allowed.
async function get(path, optional = false) {
  const headers = token ? {Authorization: `Bearer ${token}`} : {};
  const response = await fetch(path, {headers, signal: AbortSignal.timeout(PATIENCE_MS)});
  if (response.ok) return response.text();
  if (response.status === 401) throw new DOMException("no token", "NotAllowedError");
  if (optional && response.status === 404) return null;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `HTTP status ${response.status}`);
}

function showSilence(error) {
  const why = {TimeoutError: `no answer in ${PATIENCE_MS / 1000} s`, TypeError: "no connection"};
  fill(byId("silence"), `This node is not answering: ${why[error.name] ?? error.message}. `,
    answered ? `What you see is from ${clock(answered)}. ` : "",
    "Try another node. This page keeps asking.");
  document.title = "Not answering · Synod";
}

function askForToken() {
  fill(byId("refusal"), token && "That is not this node's token.");
  byId("silence").hidden = true;
  byId("token").focus();
}

const json = (path) => get(`api/v1/${path}`).then(JSON.parse);

// The cluster and its map, from one census that other viewers may share. Or why there is none.
async function fetchCluster() {
  const cluster = await json(`cluster?max_age_ms=${PAUSE_MS / 2}`);
  const query = new URLSearchParams({...mapRange, max_age_ms: 2 * PATIENCE_MS});
  return {cluster, map: await json(`cluster/map?${query}`)};
}

function showAll(status, page, jobs, metrics, census) {
  const {cluster, map} = census;
  showVerdict(status, cluster);
  showNodes(status, cluster);
  showCluster(cluster ?? census);
  if (map) showMap(map, cluster);
  showJobs(jobs);
  showGroups(page, cluster);
  showLoad(metrics);
}

async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  const query = new URLSearchParams({offset, limit: PAGE_GROUPS, search: byId("search").value});
  if (byId("show").value) query.set(byId("show").value, "true");
  const answers = await Promise.all([
    json("status"), json(`groups?${query}`), json("jobs"), get("metrics", true),
    fetchCluster().catch((e) => e)]).catch((e) => e);
  if (mine !== round) return;
  const refused = answers.name === "NotAllowedError";
  byId("login").hidden = !refused;
  document.querySelector("main").hidden = refused;
  if (refused) return askForToken();
  timer = setTimeout(refresh, PAUSE_MS);

  const silent = !Array.isArray(answers);
  byId("silence").hidden = !silent;
  document.querySelector("main").classList.toggle("stale", silent);
  if (silent) return showSilence(answers);
  const [status, page, {jobs}, metrics, census] = answers;
  if (page.offset >= page.matched && offset > 0) {
    return goTo(Math.floor(Math.max(0, page.matched - 1) / PAGE_GROUPS) * PAGE_GROUPS);
  }
  answered = Date.now();
  fill(byId("updated"), `Updated ${clock(answered)}`);
  showAll(status, page, jobs, metrics, census);
}

// It waits a little, so that typing does not make the node look at every group for each key.
function goTo(first) {
  offset = Math.max(0, first);
  const view = {search: byId("search").value, show: byId("show").value, offset};
  const chosen = Object.entries(view).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  ++round;
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
}

function readView() {
  const view = new URLSearchParams(location.hash.slice(1));
  byId("search").value = (view.get("search") ?? "").slice(0, byId("search").maxLength);
  byId("show").value = ["trouble", "led"].includes(view.get("show")) ? view.get("show") : "";
  offset = /^\d{1,15}$/.test(view.get("offset")) ? Number(view.get("offset")) : 0;
  refresh();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  byId("token").value = "";
  refresh();
});
byId("search").addEventListener("input", () => goTo(0));
byId("show").addEventListener("change", () => goTo(0));
byId("previous").addEventListener("click", () => goTo(offset - PAGE_GROUPS));
byId("next").addEventListener("click", () => goTo(offset + PAGE_GROUPS));
byId("map").addEventListener("mousemove", describeCell);
byId("map").addEventListener("click", (event) => zoomMap(event) ? refresh() : describeCell(event));
byId("map-all").addEventListener("click", () => {
  mapRange = null;
  refresh();
});
window.addEventListener("hashchange", readView);
readView();
