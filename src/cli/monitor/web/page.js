// The status page. Whatever comes from the server goes into the page as text, never as markup.
"use strict";

const POLL_MS = 1000, RATE_SECS = 30, SHOWN_TARGETS = 200;
const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves what has not changed alone, so that its text can be selected.
function show(id, ...children) {
  const next = html("div", {}, children);
  if (next.innerHTML !== $(id).innerHTML) $(id).replaceChildren(...next.childNodes);
}

// Numbers

const digits = (n) => String(Number(n.toFixed(n >= 100 ? 0 : 1)));
const count = (n) => Math.round(n).toLocaleString("en");
const percent = (share) => `${digits(share * 100)}%`;
const perSecond = (n) => (n === undefined ? "–" : `${n >= 100 ? count(n) : digits(n)}/s`);
const bytesPerSecond = (n) => `${bytes(n)}/s`;
const clock = (date) => new Date(date).toLocaleTimeString("en-GB");

function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${digits(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function duration(secs) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => secs >= 2 * each) ?? [1, "s"];
  return `${Math.floor(secs / size)} ${unit}`;
}

// A source that polls sends in bursts, so rates cover more than the second that the server's do.
let statuses = [];

function remember(status) {
  statuses = statuses.filter((old) => old.pid === status.pid && status.clock_secs - old.clock_secs <= RATE_SECS);
  statuses.push(status);
}

function rate(pick, startsAtZero = true) {
  const first = statuses[0], last = statuses.at(-1), secs = last.clock_secs - first.clock_secs;
  if (startsAtZero && last.uptime_secs <= RATE_SECS) return pick(last) / Math.max(last.uptime_secs, 1);
  return secs > 0 && pick(first) !== undefined ? Math.max(pick(last) - pick(first), 0) / secs : undefined;
}

// The pipeline

const memberOf = (id, member) => (status) => status.components.find((each) => each.id === id)?.[member];

function node(component) {
  const of = (member) => memberOf(component.id, member);
  const isSink = component.kind === "sink", cpu = rate(of("cpu_secs"), false);
  const waiting = `${count(component.backlog_rows)}${component.backlog_age_secs > 1 ? `, for ${duration(component.backlog_age_secs)}` : ""}`;
  const lines = [
    component.kind !== "source" && ["In", perSecond(rate(of("received")))],
    [isSink ? "Delivered" : "Out", perSecond(rate(of("sent")))],
    ["Total", count(component.sent ?? 0)],
    isSink && ["Waiting", waiting, component.trouble && "bad"],
    component.dropped > 0 && ["Dropped", count(component.dropped)],
    component.rejected > 0 && ["Rejected", count(component.rejected), "warn"],
    ["CPU", cpu === undefined ? "–" : percent(cpu)],
  ].filter(Boolean);
  return html("div", { class: `card node ${component.trouble ? "failing" : ""}` },
    html("h3", { title: component.id }, component.id),
    html("small", {}, `${component.type} ${component.kind}`),
    html("dl", {}, lines.map(([name, value, tone]) => [html("dt", {}, name), html("dd", { class: tone || "" }, value)])));
}

const middle = (card) => card.offsetTop + card.offsetHeight / 2;

// An edge that skips columns crosses them at the height `lane`.
function edge(from, to, label, isLive, lane) {
  const [x0, y0, x1, y1] = [from.offsetLeft + from.offsetWidth, middle(from), to.offsetLeft - 2, middle(to)];
  const bend = (a, b, c, d) => `C${(a + c) / 2} ${b} ${(a + c) / 2} ${d} ${c} ${d}`;
  const way = lane ? `${bend(x0, y0, x0 + 60, lane)}H${x1 - 60}${bend(x1 - 60, lane, x1, y1)}` : bend(x0, y0, x1, y1);
  return [
    svg("path", { d: `M${x0} ${y0}${way}`, class: isLive ? "live" : "", "marker-end": "url(#arrow)" }),
    label && svg("text", { x: (x0 + x1) / 2, y: (lane || (y0 + y1) / 2) - 6 }, label),
  ];
}

// Level with one of the edge's ends if no card is in the way, else beneath those cards; never on another's lane.
function laneOf(from, to, places, lanes) {
  if (to.column === from.column + 1) return 0;
  const inRow = (end) => places.filter(({ row, column }) => row === end.row && column > from.column && column < to.column);
  const clear = [from, to].find((end) => inRow(end).length === 0);
  let lane = Math.round(clear ? middle(clear.card) : Math.max(...inRow(from).map(({ card }) => card.offsetTop + card.offsetHeight + 8)));
  while (lanes.some((other) => Math.abs(other - lane) < 6)) lane += 6;
  lanes.push(lane);
  return lane;
}

// A component stands to the right of all that feed it, as level with the first of them as there is room for.
function layOut(components) {
  const places = new Map(), taken = new Set();
  for (const each of components) {
    const feeders = each.inputs.map((input) => places.get(input.from));
    const column = Math.max(0, ...feeders.map((place) => place.column)) + 1;
    let row = feeders[0]?.row ?? 1;
    while (taken.has(`${row} / ${column}`)) row++;
    const card = node(each);
    taken.add((card.style.gridArea = `${row} / ${column}`));
    places.set(each.id, { row, column, card });
  }
  return places;
}

function drawGraph(components) {
  const places = layOut(components), all = [...places.values()], lanes = [];
  const wires = svg("svg", { "aria-hidden": true },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" },
      svg("path", { d: "M0 0L8 4L0 8z" })));
  $("graph").replaceChildren(wires, ...all.map((place) => place.card));
  fill(wires, {}, components.flatMap((reader) => reader.inputs.map((input) => {
    const from = places.get(input.from), to = places.get(reader.id);
    const isLive = rate(memberOf(input.from, "sent")) > 0 && rate(memberOf(reader.id, "received")) > 0;
    return edge(from.card, to.card, input.output.slice(input.from.length + 1), isLive, laneOf(from, to, all, lanes));
  })));
  wires.append(...wires.querySelectorAll("text")); // above every edge
}

function table(headings, rows) {
  return html("table", {},
    html("tr", {}, headings.map((heading) => html("th", {}, heading))),
    rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell)))));
}

function drawTargets(targets) {
  $("gnmi").hidden = targets.length === 0;
  show("synced", `${targets.filter((each) => each.synced).length} of ${targets.length} subscriptions are in sync`);
  targets.sort((a, b) => a.synced - b.synced || a.target.localeCompare(b.target, "en", { numeric: true }));
  show("targets", table(["Target", "Subscription", "Responses", "Failures", "Last data", "State"],
    targets.slice(0, SHOWN_TARGETS).map((each) => [
      each.target, each.subscription, count(each.responses), count(each.failures),
      each.data_age_secs === undefined ? "never" : `${duration(each.data_age_secs)} ago`,
      html("span", { class: each.synced ? "good" : "bad" }, each.synced ? "in sync" : "not in sync"),
    ])));
}

function setVerdict(tone, text) {
  $("verdict").className = tone;
  show("verdict", text);
}

function drawStatus(status) {
  const failing = status.components.filter((each) => each.trouble), cpu = rate((each) => each.cpu_secs, false);
  if (failing.length > 0) setVerdict("bad", "Not delivering");
  else if (status.rejects > 0) setVerdict("warn", `${count(status.rejects)} rejected`);
  else setVerdict("good", "Running");
  document.title = `millrace on ${status.host}`;
  show("host", status.host);
  show("version", `millrace ${status.version}, pid ${status.pid}`);
  const facts = {
    Uptime: duration(status.uptime_secs), "Own CPU": cpu === undefined ? "–" : percent(cpu),
    "Own memory": bytes(status.memory_bytes), Spool: bytes(status.spool_bytes),
  };
  show("facts", Object.entries(facts).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  show("troubles", failing.map((each) => html("p", { class: "card" },
    html("b", { class: "bad" }, `${each.id} is not delivering. `),
    `${each.trouble}. The data waits in the spool; for advice, run `, html("code", {}, "millrace doctor"))));
  drawGraph(status.components);
  drawTargets(status.targets);

  $("remedy").hidden = status.recent_rejects.length === 0;
  show("rejects", status.recent_rejects.length === 0 ? html("p", {}, "None.") :
    table(["Latest", "Component", "Count", "Reason"],
      status.recent_rejects.map((each) => [clock(each.time), each.component, count(each.count), each.reason])));
  $("log").hidden = status.warnings.length === 0;
  show("warnings", table(["Time", "Component", "Message"],
    status.warnings.map((each) => [clock(each.time), each.component, each.text]).reverse()));
  $("stored").hidden = !status.has_charts;
}

// The charts. A line is worked out from the values that the server has for one time.

const cpuTotal = (at) => at.cpu_user + at.cpu_nice + at.cpu_system + at.cpu_idle + at.cpu_io_wait;
const CHARTS = [
  { title: "CPU", format: percent, top: () => 1,
    lines: { busy: (at) => 1 - (at.cpu_idle + at.cpu_io_wait) / cpuTotal(at), "I/O wait": (at) => at.cpu_io_wait / cpuTotal(at) } },
  { title: "Memory", format: bytes, top: (at) => at.memory_total_bytes,
    lines: { "in use": (at) => at.memory_total_bytes - at.memory_available_bytes } },
  { title: "Network", format: bytesPerSecond,
    lines: { in: (at) => at.network_receive_bytes_total, out: (at) => at.network_transmit_bytes_total } },
  { title: "Disk", format: bytesPerSecond,
    lines: { read: (at) => at.disk_read_bytes_total, write: (at) => at.disk_written_bytes_total } },
];
const PLOT = { top: 18, bottom: 112, label: 128 };
let span = "15m", stored = null;

// Breaks where millrace was not running.
function curve(points, x, y, gap, tone) {
  const runs = [];
  points.forEach((point, i) => (i > 0 && point[0] - points[i - 1][0] <= gap ? runs.at(-1).push(point) : runs.push([point])));
  return svg("g", { class: tone }, runs.map((run) => {
    const d = `M${run.map(([time, value]) => `${x(time)} ${y(value)}`).join("L")}`;
    return [svg("path", { class: "area", d: `${d}V${PLOT.bottom}H${x(run[0][0])}z` }), svg("path", { class: "curve", d: `${d}h0` })];
  }));
}

function drawChart(chart, figure, times) {
  const [caption, values, plot] = figure.children, width = plot.clientWidth, tones = ["first", "second"];
  const lines = Object.entries(chart.lines).map(([name, pick]) => (
    { name, points: times.map(([time, at]) => [time, pick(at)]).filter(([, value]) => Number.isFinite(value)) }));
  const peak = Math.max(1024, ...lines.flatMap((line) => line.points.map(([, value]) => value)));
  const top = chart.top?.(times.at(-1)?.[1] ?? {}) || 2 ** Math.ceil(Math.log2(peak));
  // A first run fills the width from its first minute on.
  const until = stored.until, from = Math.max(stored.from, Math.min(times[0]?.[0] ?? until, until - 60));
  const x = (time) => ((time - from) / (until - from)) * width;
  const y = (value) => PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top);
  const pauses = times.slice(1).map(([time], i) => time - times[i][0]).sort((a, b) => a - b);
  const gap = Math.max(60, 3 * (pauses[pauses.length >> 1] ?? 0));
  const label = (time) => new Date(time * 1000).toLocaleString("en-GB",
    { weekday: until - from > 43200 ? "short" : undefined, hour: "2-digit", minute: "2-digit" });

  const wanted = figure.pointerX === undefined ? Infinity : from + (figure.pointerX / width) * (until - from);
  const nearest = (points) => points.reduce((a, b) => (Math.abs(a[0] - wanted) < Math.abs(b[0] - wanted) ? a : b), points[0]);
  const picked = lines.map((line) => nearest(line.points));
  caption.replaceChildren(html("span", {}, chart.title), html("small", {}, picked[0] && wanted < Infinity && clock(picked[0][0] * 1000)));
  values.replaceChildren(...(!picked[0] ? [html("small", {}, "No samples yet")] : lines.map((line, i) =>
    html("span", {}, html("b", { class: tones[i] }, picked[i] ? chart.format(picked[i][1]) : "–"), html("small", {}, line.name)))));
  plot.replaceChildren(svg("g", {},
    [0, 0.5, 1].map((part) => svg("path", { class: "rule", d: `M0 ${y(top * part) + 0.5}H${width}` })),
    picked[0] && svg("text", { y: PLOT.top - 4 }, chart.format(top)),
    svg("text", { y: PLOT.label }, label(from)),
    svg("text", { x: width, y: PLOT.label, "text-anchor": "end" }, label(until)),
    lines.map((line, i) => curve(line.points, x, y, gap, tones[i])).reverse(),
    picked.map((point, i) => point && svg("circle", { class: `dot ${tones[i]}`, cx: x(point[0]), cy: y(point[1]), r: 3 }))));
}

function drawCharts() {
  if (!stored?.points) return;
  const byTime = new Map();
  for (const [line, time, value] of stored.points) byTime.set(time, { ...byTime.get(time), [line]: value });
  const times = [...byTime].sort((a, b) => a[0] - b[0]);
  CHARTS.forEach((chart, i) => drawChart(chart, $("charts").children[i], times));
}

// Asking

async function get(path) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}` };
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw response;
  return response.json();
}

async function refreshCharts() {
  const asked = span, answer = await get(`charts/${asked}`).catch(() => ({ pending: true }));
  if (answer.pending || asked !== span) return;
  stored = answer;
  show("origin", answer.error ? html("span", { class: "bad" }, `Cannot read the stored metrics: ${answer.error}`) :
    ["Read back from ", html("code", {}, answer.table.replaceAll("`", "")), " in ClickHouse"]);
  drawCharts();
}

async function poll() {
  setTimeout(poll, POLL_MS);
  if (poll.isBusy || (document.hidden && statuses.length > 0)) return;
  poll.isBusy = true;
  let problem = "No answer: has millrace stopped?";
  const status = await get("status").catch((failure) => {
    if (failure.status === 403) problem = "Open the link that millrace top gives";
  });
  poll.isBusy = false;
  document.body.classList.toggle("lost", !status);
  if (!status) return setVerdict("bad", problem);
  remember(status);
  drawStatus(status);
  if (status.has_charts) refreshCharts();
}

for (const chart of CHARTS) {
  const plot = svg("svg", { role: "img", "aria-label": `${chart.title} over time` });
  const figure = html("figure", { class: "card" }, html("figcaption", {}, chart.title), html("div", { class: "values" }), plot);
  plot.onpointermove = plot.onpointerleave = (event) => {
    figure.pointerX = event.type === "pointermove" ? event.clientX - plot.getBoundingClientRect().left : undefined;
    drawCharts();
  };
  $("charts").append(figure);
}
for (const button of $("spans").children) {
  button.onclick = () => {
    span = button.textContent;
    for (const each of $("spans").children) each.setAttribute("aria-pressed", each === button);
    refreshCharts();
  };
}
addEventListener("resize", drawCharts);
poll();
