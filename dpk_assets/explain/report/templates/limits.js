// Moves limits. It shows what the page already holds, and writes nothing but plain text.
"use strict";

const EXAMPLES = 2;
const spelt = (number) => number.toLocaleString("en-US");
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

function bytes(amount) {
  const power = clamp(Math.floor(Math.log10(amount) / 3), 0, 5);
  return power ? `${(amount / 1000 ** power).toFixed(1)} ${"kMGTP"[power - 1]}B` : `${amount} B`;
}

function estimate(figure, error, unit) {
  const write = unit === "byte" ? bytes : spelt;
  const noun = unit === "byte" ? " of text" : ` ${unit}${figure === 1 ? "" : "s"}`;
  if (!error) return write(figure) + noun;
  // Digits far below the error would claim too much.
  const grain = 10 ** Math.max(Math.floor(Math.log10(error)) - 1, 0);
  const rounded = Math.round(figure / grain) * grain;
  const margin = Math.ceil((error + Math.abs(rounded - figure)) / grain) * grain;
  return `about ${write(rounded)}${noun} (±\u00a0${write(margin)})`;
}

class Control {
  constructor(details) {
    const find = (selector) => details.querySelector(selector);
    Object.assign(this, JSON.parse(find(".forecast").dataset.forecast), { find });
    this.examples = [...find("template").content.children];
    const [plot, handle, input] = [find(".plot"), find(".handle"), find("input")];
    const follow = (event) => {
      const box = plot.getBoundingClientRect();
      this.show(this.valueAt(((event.clientX - box.left) / box.width) * (this.edges.length - 1)));
    };
    // A finger that only scrolls past must not move the limit, so a touch acts once it moves or lifts.
    plot.onpointerdown = (event) => {
      plot.setPointerCapture(event.pointerId);
      if (event.pointerType === "mouse") follow(event);
    };
    plot.onpointermove = (event) => plot.hasPointerCapture(event.pointerId) && follow(event);
    plot.onpointerup = (event) => {
      follow(event);
      handle.focus({ preventScroll: true });
    };
    Object.assign(handle, { tabIndex: 0, role: "slider", onkeydown: (event) => this.press(event) });
    Object.assign(handle, { ariaValueMin: this.allowed(this.edges[0]), ariaValueMax: this.allowed(this.edges.at(-1)) });
    input.oninput = () => Number.isFinite(input.valueAsNumber) && this.show(input.valueAsNumber, true);
    input.onchange = () => this.show(this.value);
    find(".reset").onclick = () => this.show(this.limit);
    details.classList.add("live");
    this.show(this.limit);
  }

  binOf(value) {
    return clamp(this.edges.findLastIndex((edge) => edge <= value), 0, this.edges.length - 2);
  }

  // A round part of a bin, by which a drag or a key moves the limit.
  grain(bin) {
    const power = 10 ** Math.ceil(Math.log10((this.edges[bin + 1] - this.edges[bin]) / 10.5));
    return this.hasWholeValues || this.isWhole ? Math.max(power, 1) : power;
  }

  placeOf(value) {
    const bin = this.binOf(value);
    return bin + clamp((value - this.edges[bin]) / (this.edges[bin + 1] - this.edges[bin]), 0, 1);
  }

  valueAt(place) {
    const bin = clamp(Math.floor(place), 0, this.edges.length - 2);
    const value = this.edges[bin] + clamp(place - bin, 0, 1) * (this.edges[bin + 1] - this.edges[bin]);
    return Math.round(value / this.grain(bin)) * this.grain(bin);
  }

  // The nearest value that the option takes, and for which the page has a count.
  allowed(wanted) {
    if (wanted === this.limit) return wanted;
    const digits = this.digits ?? 12;
    const isWhole = this.isWhole && Math.abs(wanted) < 10 ** digits;
    const isSmall = Math.abs(wanted) >= 10 ** digits && Math.abs(wanted) < this.wholeBelow;
    return clamp(isWhole || isSmall ? Math.round(wanted) : Number(wanted.toPrecision(digits)), ...this.range);
  }

  press(event) {
    const towards = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    const place = { PageDown: this.placeOf(this.value) - 5, PageUp: this.placeOf(this.value) + 5, Home: 0, End: 1e9 }[event.key];
    if (towards) {
      const grain = this.grain(this.binOf(this.value + towards * Math.abs(this.value) * 1e-9));
      const steps = [1, 10, 100].map((times) => this.allowed(this.value + towards * times * grain));
      this.show(steps.find((value) => value !== this.value) ?? this.value);
    } else if (place !== undefined) this.show(this.valueAt(place));
    else return;
    event.preventDefault();
  }

  show(wanted, isBeingTyped = false) {
    const value = (this.value = this.allowed(wanted));
    const { find, sign } = this;
    const stop = this.stops.findLastIndex((each) => each <= sign * value);
    const [documents, error, amount, amountError] = value === this.limit ? this.present : this.outcomes[stop + 1];
    if (!isBeingTyped) find("input").value = value;
    find(".value").textContent = value;
    find(".plot").style.setProperty("--at", `${(100 * this.placeOf(value)) / (this.edges.length - 1)}%`);
    find(".handle").ariaValueNow = value;
    find(".handle b").textContent = value.toLocaleString("en-US", { maximumSignificantDigits: 12 });
    find("[data-figure=documents]").textContent = estimate(documents, error, "document");
    find("[data-figure=amount]").textContent = estimate(amount, amountError, this.unit);
    find(".reset").disabled = value === this.limit;
    const gain = documents - this.present[0];
    const difference = `${error ? "About " : ""}${estimate(Math.abs(gain), 0, "document")} ${gain > 0 ? "more" : "fewer"}`;
    const change = gain ? `${difference} than it keeps now.` : "As many as it keeps now.";
    find(".change").textContent = (value === wanted || !isBeingTyped ? "" : `The nearest possible limit is ${value}. `) + change;

    const isKept = ({ dataset }) => sign * dataset.value < sign * value || (!this.isStrict && +dataset.value === value);
    const sides = {
      kept: this.examples.filter(isKept).slice(-EXAMPLES).reverse(),
      removed: this.examples.filter((example) => !isKept(example)).slice(0, EXAMPLES),
    };
    for (const [name, examples] of Object.entries(sides)) {
      const side = find(`.side.${name}`);
      side.replaceChildren(side.firstElementChild, ...examples);
    }
  }
}

for (const details of document.querySelectorAll(".limit")) {
  if (details.querySelector(".forecast")) new Control(details);
}

// The file names no folder of this machine, but the browser knows where it lies.
function workingFolder() {
  const way = document.querySelector("main").dataset.wayHere;
  const ending = `/${way === "." ? "" : `${way}/`}report.html`;
  const path = location.protocol === "file:" && !location.host ? decodeURIComponent(location.pathname) : "";
  if (!way || !path.endsWith(ending) || /\p{C}/u.test(path)) return null;
  const folder = path.slice(0, -ending.length) || "/";
  return /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
}

const folder = workingFolder();
for (const note of document.querySelectorAll(".where")) note.hidden = Boolean(folder);
for (const command of document.querySelectorAll(".command")) {
  if (folder) command.firstElementChild.prepend(`cd ${folder} && `);
  const button = command.appendChild(Object.assign(document.createElement("button"), { textContent: "Copy" }));
  button.onclick = () => {
    getSelection().selectAllChildren(command.firstElementChild);
    navigator.clipboard?.writeText(command.firstElementChild.textContent);
  };
}
