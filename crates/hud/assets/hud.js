// The HUD's one script. The server draws every page; this keeps it current, and sends what is clicked.
"use strict";

const root = document.documentElement;
const SILENT_MS = 7000;
// A button that approves is dead for a moment after it has come or moved, so that no click lands on another request.
const SETTLING_MS = 700;
const page = { revision: "", heard: Date.now(), read: Date.now(), epoch: 0, isReading: false, isBehind: false, noticeTimer: 0 };
/** @type {EventSource | null} */
let events = null;
/** @type {WeakMap<Element, {place: string, since: number}>} */
const guarded = new WeakMap();

/** @param {string} selector @returns {HTMLElement[]} */
const all = (selector) => [...document.querySelectorAll(selector)].filter((node) => node instanceof HTMLElement);

/** Makes `old` equal to `fresh` in place, so that focus, scrolling, selection and typed text survive.
 * @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.tagName === "OUTPUT") return;
  const isOwn = (/** @type {string} */ name) => ["open", "aria-disabled", "data-busy"].includes(name);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isOwn(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const kind = (/** @type {Node} */ node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...old.childNodes].reverse()) {
    const alike = spare.get(kind(child)) ?? [];
    spare.set(kind(child), alike);
    alike.push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: spare.get(kind(child))?.pop() }));
  // An editor outlasts its file, since it may hold the only copy of what was typed.
  for (const child of [...spare.values()].flat()) if (!(child instanceof Element && child.id === "editor")) child.remove();
  let next = old.firstChild;
  for (const { child, match } of pairs) {
    if (match) morph(match, child);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
  }
}

async function refresh() {
  if (page.isReading) return void (page.isBehind = true);
  const epoch = page.epoch;
  Object.assign(page, { isReading: true, isBehind: false, read: Date.now() });
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 401) root.dataset.link = "locked";
    else if (epoch === page.epoch && fresh.body.dataset.revision) adopt(fresh);
  } catch {
    page.heard = 0;
  }
  page.isReading = false;
  if (page.isBehind) await refresh();
}

/** @param {Document} fresh */
function adopt(fresh) {
  const focused = document.activeElement;
  const behind = all("[data-follow]").filter((log) => log.scrollTop + log.clientHeight < log.scrollHeight - 8);
  writeAges(fresh);
  page.revision = fresh.body.dataset.revision ?? "";
  document.title = fresh.title;
  morph(document.body, fresh.body);
  if (focused && !focused.isConnected) document.getElementById("page")?.focus({ preventScroll: true });
  for (const log of all("[data-follow]")) if (!behind.includes(log)) log.scrollTop = log.scrollHeight;
  guardApprovals(Date.now());
  compareEditor();
}

/** @param {number} now */
function guardApprovals(now) {
  for (const button of all("button.guarded")) {
    const place = `${Math.round(button.getBoundingClientRect().top + scrollY)} ${button.dataset.input}`;
    if (guarded.get(button)?.place === place) continue;
    guarded.set(button, { place, since: now });
    showReadiness(button);
    setTimeout(() => showReadiness(button), SETTLING_MS + 20);
  }
}

/** @param {HTMLElement} button */
function showReadiness(button) {
  const isSettling = Date.now() - (guarded.get(button)?.since ?? 0) < SETTLING_MS;
  button.ariaDisabled = isSettling || "busy" in button.dataset ? "true" : null;
}

/** @param {Document} within */
function writeAges(within) {
  const isCutOff = root.dataset.link !== "live";
  for (const time of within.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [size, unit] = seconds < 60 ? [1, "s"] : seconds < 3600 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
    const limit = time.parentElement?.dataset.staleAfter;
    const isStale = Boolean(limit) && (isCutOff || seconds > Number(limit));
    const words = seconds < -60 ? time.title : seconds < 20 && !isStale ? "just now" : `${Math.floor(seconds / size)} ${unit} ago`;
    if (time.textContent !== words) time.textContent = words;
    if (limit) time.parentElement?.classList.toggle("stale", isStale);
  }
}

function editorParts() {
  const [form, disk] = [document.getElementById("editor"), document.getElementById("on-disk")];
  const [mine, over, theirs] = [form?.querySelector("textarea"), form?.querySelector("input"), disk?.querySelector("textarea")];
  return mine && over ? { mine, over, theirs, version: disk?.dataset.version } : null;
}

/** An editor with nothing typed follows its file. One with something typed shows both texts. */
function compareEditor() {
  const parts = editorParts();
  if (!parts?.theirs || !parts.version) return;
  const { mine, over, theirs, version } = parts;
  if (over.value !== version && [mine.defaultValue, theirs.value].includes(mine.value)) {
    [mine.defaultValue, mine.value, over.value] = [theirs.defaultValue, theirs.defaultValue, version];
  }
  root.toggleAttribute("data-conflict", over.value !== version);
}

/** @param {string} text @param {boolean} hasFailed */
function notify(text, hasFailed) {
  const [notice] = all("#notice");
  Object.assign(notice, { textContent: text, className: hasFailed ? "failed" : "" });
  clearTimeout(page.noticeTimer);
  page.noticeTimer = setTimeout(() => (notice.textContent = ""), hasFailed || text.includes("\n") ? 20000 : 4000);
}

/** @param {HTMLElement} source @returns {Record<string, unknown>} */
function inputOf(source) {
  const input = JSON.parse(source.dataset.input ?? "{}");
  for (const field of source.querySelectorAll("[name]")) {
    if (!("name" in field && "value" in field) || typeof field.value !== "string" || !field.value) continue;
    input[String(field.name)] = field.hasAttribute("data-list") ? field.value.match(/(\{[^}]*\}|[^\s,])+/g) : field.value;
  }
  return input;
}

/** @param {HTMLElement} source A button or a form that names a command.
 * @param {Record<string, unknown>} [more] What replaces some of its input. */
async function act(source, more) {
  const [button, output] = [source.querySelector("button") ?? source, source.querySelector("output")];
  if (button.ariaDisabled === "true" || (source.dataset.question && !confirm(source.dataset.question))) return;
  // Stop can always be pressed again, and said while a request runs.
  button.toggleAttribute("data-busy", button.id !== "stop" && source.id !== "say");
  showReadiness(button);
  const [input, goesOn] = [{ ...inputOf(source), ...more }, source.dataset.command === "approve" && source.closest("[data-go-on]")];
  if (source.id === "say" && source instanceof HTMLFormElement && !more) source.reset();
  let failure = "";
  try {
    const headers = { Accept: "application/json", Authorization: `Bearer ${localStorage.getItem("key")}` };
    const response = await fetch(`/api/v1/commands/${source.dataset.command}`, { method: "POST", headers, body: JSON.stringify(input) });
    const { error, result, warning } = response.status === 413 ? { error: { message: "This is too large to send" }, result: null, warning: null } : await response.json();
    if (error) failure = [error.message, error.hint].filter(Boolean).join("\nHint: ");
    else succeed(source, input, result, warning);
  } catch {
    failure = "Jarvis did not answer, so this may not have happened. In a terminal, `jarvis stop` always works.";
  }
  if (output) output.textContent = failure;
  else if (failure) notify(failure, true);
  delete button.dataset.busy;
  showReadiness(button);
  page.epoch += 1;
  await refresh();
  if (goesOn && !failure) for (const form of all("#say")) await act(form, { words: "go on" });
}

/** @param {HTMLElement} source @param {Record<string, unknown>} input
 * @param {{version?: string, superseded?: string, problems?: {line: number, message: string}[], saved?: {uncommitted: string[]}}} result
 * @param {string | null} warning */
function succeed(source, input, result, warning) {
  const editor = source.id === "editor" ? editorParts() : null;
  if (editor) {
    const typed = editor.mine.value;
    [editor.mine.defaultValue, editor.over.value] = [String(input.text), result.version ?? ""];
    if (editor.mine.value !== typed) editor.mine.value = typed;
  } else if (source instanceof HTMLFormElement && source.id !== "say") {
    source.reset();
  }
  const problems = editor ? (result.problems ?? []).map(({ line, message }) => `Line ${line}: ${message}`) : [];
  const uncommitted = result.saved?.uncommitted.length ? "It lies outside the base, and is yours to commit." : "";
  const replaced = result.superseded && `It replaces: ${result.superseded}`;
  notify([source.dataset.done, replaced, uncommitted, warning, ...problems].filter(Boolean).join("\n"), false);
  if (source.dataset.then) history.replaceState(null, "", source.dataset.then);
}

/** A hidden page holds no connection, since a browser allows only six. */
function connect() {
  events?.close();
  events = document.hidden ? null : new EventSource(`/events?task=${document.body.dataset.task ?? ""}`);
  page.heard = Date.now();
  events?.addEventListener("message", ({ data }) => {
    const wasCutOff = root.dataset.link !== "live";
    [page.heard, root.dataset.link] = [Date.now(), "live"];
    if (wasCutOff || data !== page.revision) refresh();
  });
  events?.addEventListener("error", () => {
    if (events?.readyState === EventSource.CLOSED) refresh();
    else page.heard = 0;
  });
}

function tick() {
  if (document.hidden) return;
  if (root.dataset.link === "live" && Date.now() - page.heard > SILENT_MS) root.dataset.link = "offline";
  if (Date.now() - page.read > Number(document.body.dataset.refresh) * 1000) {
    if (events?.readyState === EventSource.CLOSED) connect();
    refresh();
  }
  writeAges(document);
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.command) {
    act(button);
  } else if (button?.id === "theme") {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  } else if (button?.id === "rebase") {
    const parts = editorParts();
    if (parts?.theirs && parts.version) [parts.over.value, parts.mine.defaultValue] = [parts.version, parts.theirs.defaultValue];
    compareEditor();
    parts?.mine.focus();
  }
}

/** @param {HTMLFormElement} form */
function ask(form) {
  const pairs = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  history.replaceState(null, "", `?${new URLSearchParams(pairs)}`);
  page.epoch += 1;
  refresh();
}

function start() {
  const { key, revision } = document.body.dataset;
  if (key) {
    localStorage.setItem("key", key);
    return location.replace("/");
  }
  if (!revision) return;
  [page.revision, root.dataset.link] = [revision, "live"];
  let typing = 0;
  document.addEventListener("click", onClick);
  document.addEventListener("submit", (event) => {
    if (!(event.target instanceof HTMLFormElement)) return;
    event.preventDefault();
    if (event.target.dataset.command) act(event.target);
    else ask(event.target);
  });
  document.addEventListener("input", ({ target }) => {
    const form = target instanceof Element ? target.closest("form[data-instant]") : null;
    clearTimeout(typing);
    if (form instanceof HTMLFormElement) typing = setTimeout(() => ask(form), 200);
  });
  document.addEventListener("keydown", (event) => {
    const [editor] = all("#editor");
    if (event.key === "Escape") notify("", false);
    if (!editor || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    act(editor);
  });
  document.addEventListener("visibilitychange", connect);
  addEventListener("beforeunload", (event) => {
    const mine = editorParts()?.mine;
    if (mine && mine.value !== mine.defaultValue) event.preventDefault();
  });
  for (const log of all("[data-follow]")) log.scrollTop = log.scrollHeight;
  writeAges(document);
  guardApprovals(0);
  connect();
  setInterval(tick, 1000);
}

root.dataset.theme = localStorage.getItem("theme") ?? "";
document.addEventListener("DOMContentLoaded", start);
