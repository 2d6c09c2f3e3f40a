// The map of groups on nodes. A row is a few paths, however many groups it stands for.

const HEALTH_TITLES = {
  unknown: "no holder has answered", no_majority: "no majority", failing: "a replica fails",
  no_master: "no master", degraded: "a member is out", moving: "moving", healthy: "healthy",
};
const SHADES = 4;

let mapRange = null;  // {offset, limit} while it is zoomed in.
let drawnMap = null;

// `marks` gives the [class, top, height] of each mark in a column, in tenths of the row.
function strip(columns, marks) {
  const shapes = new Map();
  for (let column = 0; column < columns; ++column) {
    for (const [name, top = 0, height = 10] of marks(column).filter(Boolean)) {
      const shape = `M${column + 0.06} ${top}h.88v${height}h-.88z`;
      shapes.set(name, (shapes.get(name) ?? "") + shape);
    }
  }
  const frame = svg("svg", {viewBox: `0 0 ${columns} 10`, preserveAspectRatio: "none"});
  // Sorted, so that the mark of a master is drawn last.
  const names = [...shapes.keys()].sort((a, b) => (a === "leads") - (b === "leads"));
  frame.append(...names.map((name) => svg("path", {class: name, d: shapes.get(name)})));
  return frame;
}

function mapLine(name, tone, title, picture) {
  const line = element("div", `line ${tone}`, element("span", "", title), picture);
  line.dataset.node = name;
  return line;
}

function showMap(map, cluster) {
  drawnMap = map;
  const {columns} = map;
  const down = new Set(cluster.nodes.filter((node) => !node.up).map((node) => node.node));
  const most = Math.max(1, ...map.rows.map((row) => Math.max(...row.voters)));
  const single = columns.every((column) => column.groups === 1);
  const marksOf = (row) => (column) => [
    [row.voters[column] > 0 ? `votes shade${Math.ceil(SHADES * row.voters[column] / most)}`
      : row.observers[column] > 0 ? "observes" : "absent"],
    single && row.masters[column] > 0 && ["leads"]];
  byId("map").classList.toggle("dense", map.rows.length > 2 * FEW_NODES);
  fill(byId("map"), columns.length > 0 && [
    mapLine("", "health", "Health", strip(columns.length, (at) => [[columns[at].health]])),
    ...map.rows.map((row) => mapLine(row.node, down.has(row.node) ? "down" : "",
      `Node ${row.node}`, strip(columns.length, marksOf(row))))]);
  fill(byId("map-range"), columns.length > 0 &&
    `groups ${columns[0].first} to ${columns.at(-1).last}` +
    (single ? "" : `, ${count(columns[0].groups)} to a column: click one to zoom in`));
  byId("map-all").hidden = mapRange === null;
}

// The index of the column under the pointer, or -1.
function columnAt(event) {
  const box = event.target.closest("svg")?.getBoundingClientRect();
  if (!box) return -1;
  const columns = drawnMap.columns.length;
  return Math.min(columns - 1, Math.floor(columns * (event.clientX - box.left) / box.width));
}

function describeCell(event) {
  const at = columnAt(event);
  if (at < 0) return;
  const {first, last, groups, health} = drawnMap.columns[at];
  const title = HEALTH_TITLES[health] ?? health;
  const having = (role) => drawnMap.rows.filter((row) => row[role][at] > 0).map((row) => row.node);
  const row = drawnMap.rows.find((any) => any.node === event.target.closest(".line").dataset.node);
  fill(byId("map-cell"), groups === 1
    ? [`Group ${first}: ${title}`, ...[["voters", "voters"], ["observers", "observers"],
        ["masters", "master"]].filter(([role]) => having(role).length > 0)
        .map(([role, name]) => `; ${name} ${having(role).join(", ")}`)]
    : [`Groups ${first} to ${last}: at worst ${title}`,
       row && `; node ${row.node} votes in ${row.voters[at]} and leads ${row.masters[at]}`]);
}

// Whether the click has chosen a smaller range.
function zoomMap(event) {
  const at = columnAt(event);
  if (at < 0 || drawnMap.columns[at].groups === 1) return false;
  const offset = drawnMap.offset + at * drawnMap.columns[0].groups;
  mapRange = {offset, limit: drawnMap.columns[at].groups};
  return true;
}
