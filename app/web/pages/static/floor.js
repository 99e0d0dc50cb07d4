// The floor, on a canvas: 30,000 elements would be too slow to zoom. The trays come as columns.

// From light to dark, so that it reads the same with every kind of colour vision.
const RAMP = ["#f3eea6", "#cbe5a0", "#93d2a6", "#55b9b1", "#2f97b3", "#2571a8", "#254b8e", "#1a2a5e"];
const UNKNOWN = "#d5dad7";
const FLAG = "#ff6a00";
const MARGIN = { left: 44, bottom: 24, other: 10 };
const UNPLACED = "No position";
const MEASURES = {
  height: { column: "height_cm", unit: "Height, cm", say: (value) => `Height: ${value} cm` },
  readiness: { column: "readiness_pct", unit: "Readiness, %", say: (value) => `Readiness: ${value} %` },
  light: { column: "dli", unit: "Light, mol/m² a day", say: (value) => `Light: ${value} mol/m²`, brightIsHigh: true },
};

const root = document.querySelector(".floor");
const canvas = root.querySelector("canvas");
const pen = canvas.getContext("2d");
const zones = root.querySelector("[name=zone]");
const varieties = root.querySelector("[name=variety]");
const address = new URL(location);
const [trays] = await (await fetch(root.dataset.trays)).json();
const everyTray = [...trays.tray_id.keys()];
const zoneOf = everyTray.map((n) => (trays.x_m[n] === null ? UNPLACED : (trays.zone[n] ?? "No zone")));
const sought = everyTray.find((n) => trays.tray_id[n] === address.searchParams.get("tray"));

let shown, side, extent, view, fitted, shades, drag, waiting;

function lineUpUnplaced() {
  const unplaced = everyTray.filter((n) => zoneOf[n] === UNPLACED);
  const perRow = Math.ceil(Math.sqrt(2 * unplaced.length));
  unplaced.forEach((n, place) => {
    trays.x_m[n] = place % perRow;
    trays.y_m[n] = -Math.floor(place / perRow);
  });
}

/** A tray is drawn a little smaller than the usual gap to its nearest neighbour. */
function usualSide() {
  const gaps = [];
  for (let place = 0; place < shown.length; place += Math.ceil(shown.length / 50)) {
    let nearest = Infinity;
    for (const n of shown) {
      const gap = Math.hypot(trays.x_m[n] - trays.x_m[shown[place]], trays.y_m[n] - trays.y_m[shown[place]]);
      if (gap > 0.1 && gap < nearest) nearest = gap;
    }
    gaps.push(Math.min(nearest, 2));
  }
  return 0.92 * gaps.sort((a, b) => a - b)[gaps.length >> 1];
}

function fit() {
  extent = [trays.x_m, trays.y_m].map((column) => {
    const low = shown.reduce((least, n) => Math.min(least, column[n]), Infinity);
    const high = shown.reduce((most, n) => Math.max(most, column[n]), -Infinity);
    return { low: low - side, high: high + side, middle: (low + high) / 2, span: high - low + 1.5 * side };
  });
  const [x, y] = extent;
  const across = (canvas.clientWidth - MARGIN.left - MARGIN.other) / x.span;
  const down = (canvas.clientHeight - MARGIN.bottom - MARGIN.other) / y.span;
  fitted = Math.min(across, down, 80 / side);
  view = { x: x.middle, y: y.middle, scale: fitted };
  redraw();
}

const middleX = () => (canvas.clientWidth + MARGIN.left - MARGIN.other) / 2;
const middleY = () => (canvas.clientHeight - MARGIN.bottom + MARGIN.other) / 2;
const metresAt = (left, top) => [view.x + (left - middleX()) / view.scale, view.y - (top - middleY()) / view.scale];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function colour(name) {
  const { column, unit, brightIsHigh } = MEASURES[name];
  const values = Float64Array.from(trays[column].filter((value) => value !== null)).sort();
  // The ends are left to the outer shades, so that one wild value does not wash out the rest.
  const [low, high] = [0.02, 0.98].map((share) => values[Math.floor(share * values.length)] ?? 0);
  const step = roundStep(Math.max(high - low, 0.5) / RAMP.length);
  const first = Math.floor(low / step);
  const count = Math.max(2, Math.min(RAMP.length, Math.ceil(high / step) - first));
  const ramp = Array.from({ length: count }, (_, n) => RAMP[Math.round((n * (RAMP.length - 1)) / (count - 1))]);
  if (brightIsHigh) ramp.reverse();
  const shade = (value) => ramp[Math.max(0, Math.min(count - 1, Math.floor(value / step + 1e-9) - first))];
  shades = trays[column].map((value) => (value === null ? UNKNOWN : shade(value)));

  const edge = (n) => +((first + n) * step).toFixed(2);
  const keys = ramp.map((each, n) => {
    const key = document.createElement("li");
    key.textContent = n === 0 ? `< ${edge(1)}` : n === count - 1 ? `≥ ${edge(n)}` : `${edge(n)}–${edge(n + 1)}`;
    key.style.borderColor = each;
    return key;
  });
  root.querySelector("[data-unit]").textContent = unit;
  root.querySelector(".scale ul").replaceChildren(...(values.length ? keys : []));
  for (const button of root.querySelectorAll("[data-measure]")) button.ariaPressed = button.dataset.measure === name;
  for (const note of root.querySelectorAll("[data-about]")) note.hidden = note.dataset.about !== name;
  redraw();
}

function redraw() {
  waiting ??= requestAnimationFrame(() => {
    waiting = null;
    draw();
  });
}

function draw() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [originX, originY] = [middleX() - view.x * view.scale, middleY() + view.y * view.scale];
  const size = Math.max(side * view.scale, 1.5);
  const corner = (n) => [originX + trays.x_m[n] * view.scale - size / 2, originY - trays.y_m[n] * view.scale - size / 2];
  const variety = varieties.value;
  const outlined = [];
  for (const n of shown) {
    const [left, top] = corner(n);
    if (left < -size || top < -size || left > width || top > height) continue;
    const chosen = !variety || trays.variety[n] === variety;
    pen.fillStyle = chosen ? shades[n] : "#eef1ef";
    pen.fillRect(left, top, size, size);
    if ((chosen && trays.flag[n]) || n === sought) outlined.push(n);
  }
  for (const n of outlined) {
    const [left, top] = corner(n);
    pen.beginPath();
    const radius = n === sought ? Math.max(size * 0.85, 9) : Math.max(size / 4.5, Math.min(size / 2 + 0.5, 3.5));
    pen.arc(left + size / 2, top + size / 2, radius, 0, 2 * Math.PI);
    pen.fillStyle = FLAG;
    if (n !== sought) pen.fill();
    Object.assign(pen, n === sought ? { strokeStyle: "#000", lineWidth: 3 } : { strokeStyle: "#fff", lineWidth: radius / 4 });
    pen.stroke();
  }
  if (zones.value !== UNPLACED) drawRulers(width, height, originX, originY);
  canvas.classList.toggle("zoomed", view.scale > fitted);
  root.dataset.drawn = shown.length;
}

function drawRulers(width, height, originX, originY) {
  pen.fillStyle = "#fafbfa";
  pen.fillRect(0, 0, MARGIN.left, height);
  pen.fillRect(0, height - MARGIN.bottom, width, MARGIN.bottom);
  Object.assign(pen, { fillStyle: "#5c6b68", font: "11px sans-serif", textAlign: "center" });
  const step = roundStep(60 / view.scale);
  const [left, bottom] = metresAt(MARGIN.left, height - MARGIN.bottom);
  const [right, top] = metresAt(width - 16, 8);
  const [across, down] = extent;
  for (let x = Math.ceil(Math.max(left, across.low) / step) * step; x <= Math.min(right, across.high); x += step) {
    pen.fillText(`${+x.toFixed(1)} m`, originX + x * view.scale, height - 8);
  }
  for (let y = Math.ceil(Math.max(bottom, down.low) / step) * step; y <= Math.min(top, down.high); y += step) {
    pen.fillText(`${+y.toFixed(1)} m`, Math.max(MARGIN.left, originX + across.low * view.scale) - MARGIN.left / 2, originY - y * view.scale + 4);
  }
}

function trayUnder(event) {
  const [x, y] = metresAt(event.offsetX, event.offsetY);
  let found, nearest = Math.max(side / 2, 5 / view.scale);
  for (const n of shown) {
    const gap = Math.max(Math.abs(trays.x_m[n] - x), Math.abs(trays.y_m[n] - y));
    if (gap <= nearest) [found, nearest] = [n, gap];
  }
  return found;
}

function describe(n) {
  const known = Object.values(MEASURES).filter(({ column }) => trays[column][n] !== null);
  const values = known.map(({ column, say }) => say(trays[column][n]));
  return [`${trays.tray_id[n]} · ${trays.variety[n]}`, ...values, trays.flag[n]].filter(Boolean).join("\n");
}

function zoom(factor, left = middleX(), top = middleY()) {
  const [x, y] = metresAt(left, top);
  const scale = Math.min(view.scale * factor, 120 / side);
  if (scale <= fitted) return fit();
  view = { scale, x: x - (left - middleX()) / scale, y: y + (top - middleY()) / scale };
  redraw();
}

function showZone() {
  shown = everyTray.filter((n) => zoneOf[n] === zones.value);
  side = usualSide();
  fit();
}

/** Choices go in the address, so that coming back from a tray finds the same map. */
function remember(name, value) {
  address.searchParams.set(name, value);
  history.replaceState(null, "", address);
}

function offer(select, names, wanted) {
  const sorted = [...new Set(names)].sort(new Intl.Collator("en", { numeric: true }).compare);
  select.append(...sorted.map((name) => new Option(name, name, false, name === wanted)));
  select.hidden = sorted.length < 2;
  select.addEventListener("change", () => remember(select.name, select.value));
}

canvas.addEventListener("pointerdown", (event) => {
  drag = { left: event.clientX, top: event.clientY, x: view.x, y: view.y, moved: false };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (drag && event.buttons) {
    const [across, down] = [event.clientX - drag.left, event.clientY - drag.top];
    drag.moved ||= Math.hypot(across, down) > 4;
    if (view.scale > fitted) Object.assign(view, { x: drag.x - across / view.scale, y: drag.y + down / view.scale });
    canvas.dataset.tip = "";
    return redraw();
  }
  const n = trayUnder(event);
  canvas.dataset.tip = n === undefined ? "" : describe(n);
  canvas.style.cursor = n === undefined ? "" : "pointer";
});
canvas.addEventListener("click", (event) => {
  const n = drag?.moved ? undefined : trayUnder(event);
  if (n !== undefined) location.assign(`${root.dataset.tray}?${new URLSearchParams({ id: trays.tray_id[n] })}`);
});
canvas.addEventListener("wheel", (event) => {
  if (event.deltaY > 0 && view.scale <= fitted) return; // the page scrolls on
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
}, { passive: false });
root.addEventListener("click", ({ target: { dataset } }) => {
  if (dataset.zoom) zoom(Number(dataset.zoom));
  if (dataset.measure) {
    remember("by", dataset.measure);
    colour(dataset.measure);
  }
});
zones.addEventListener("change", showZone);
varieties.addEventListener("change", redraw);

lineUpUnplaced();
const usualZone = zoneOf[sought] ?? zoneOf.find((zone) => zone !== UNPLACED);
offer(zones, zoneOf, address.searchParams.get("zone") ?? usualZone);
offer(varieties, trays.variety, address.searchParams.get("variety"));
showZone();
colour(Object.keys(MEASURES).find((name) => name === address.searchParams.get("by")) ?? "height");
new ResizeObserver(fit).observe(canvas);
