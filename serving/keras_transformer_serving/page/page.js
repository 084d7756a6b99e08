// Text from the user or the model enters the document only through textContent.

const PAUSE_MS = 250;
const BEAM_SIZE = 4;
const LENGTH_PENALTY = 0.6;
const REASONS = { too_long: "it is too long", invalid_utf8: "it is not valid Unicode" };

const model = `v1/models/${document.body.dataset.model}`;
const byId = (id) => document.getElementById(id);

let timer;
let pending;
let attention;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function call(path, options) {
  const response = await fetch(model + path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function predict(signature, instances, signal) {
  const body = JSON.stringify({ signature_name: signature, instances });
  return (await call(":predict", { method: "POST", body, signal })).predictions;
}

async function showVersion() {
  const versions = (await call("")).model_version_status;
  byId("version").textContent = `version ${versions.find((v) => v.state === "AVAILABLE").version}`;
}

function showTranslation(rows) {
  byId("translation").textContent = rows.map((row) => row.translation).join("\n");
  byId("problem").textContent = rows
    .map(({ status }, index) =>
      status === "ok" ? "" : `Line ${index + 1} was not translated: ${REASONS[status] ?? status}.`)
    .filter(Boolean)
    .join(" ");
}

function showAlternatives(row) {
  const items = (row?.translations ?? []).slice(0, row?.count).map((text, index) =>
    element("li", {},
      element("bdi", { textContent: text }),
      element("span", { className: "score", textContent: row.scores[index].toFixed(2) })));
  byId("alternatives").replaceChildren(...items);
  byId("alternatives-section").hidden = items.length === 0;
}

// Keeps the user's choice for as long as the model has the same shape.
function offer(select, labels, initial) {
  if (select.length === labels.length) return;
  select.replaceChildren(...labels.map((label) => new Option(label)));
  select.selectedIndex = initial;
}

function meanOverHeads(heads) {
  return heads[0].map((row, query) =>
    row.map((_, key) => heads.reduce((sum, head) => sum + head[query][key], 0) / heads.length));
}

function showAttention() {
  const kind = byId("kind").value;
  const layers = JSON.parse(attention?.[kind] || "[]"); // [layer][head][query][key]
  byId("attention-section").hidden = !layers[0]?.[0]?.length;
  if (byId("attention-section").hidden) return;

  const numbered = (list) => list.map((_, index) => String(index + 1));
  offer(byId("layer"), numbered(layers), layers.length - 1);
  const heads = layers[byId("layer").selectedIndex];
  offer(byId("head"), ["Mean", ...numbered(heads)], 0);
  const weights = heads[byId("head").selectedIndex - 1] ?? meanOverHeads(heads);

  const source = attention.source_pieces.split(" ");
  const target = attention.target_pieces.split(" ");
  const queries = kind === "encoder" ? source : target;
  const keys = kind === "decoder" ? target : source;
  const heading = (scope, piece) => element("th", { scope }, element("bdi", { textContent: piece }));
  const cell = (weight, query, key) => {
    const node = element("td", { title: `${queries[query]} → ${keys[key]}: ${weight.toFixed(2)}` });
    node.style.setProperty("--weight", `${Math.min(100, 100 * weight).toFixed(1)}%`);
    return node;
  };
  byId("map").replaceChildren(
    element("thead", {},
      element("tr", {}, element("td"), ...keys.map((piece) => heading("col", piece)))),
    element("tbody", {}, ...weights.map((row, query) =>
      element("tr", {},
        heading("row", queries[query]), ...row.map((weight, key) => cell(weight, query, key))))));
}

function clearDetails() {
  attention = undefined;
  showAlternatives();
  showAttention();
}

async function translate() {
  const { signal } = (pending = new AbortController());
  const lines = byId("source").value.toWellFormed().split("\n");
  const text = lines.find((line) => line.trim());
  let rows = [];
  try {
    if (text !== undefined) rows = await predict("serving_default", lines, signal);
    showTranslation(rows);
    if (text === undefined) return clearDetails();
    const options = { text, beam_size: BEAM_SIZE, length_penalty: LENGTH_PENALTY };
    showAlternatives((await predict("nbest", [options], signal))[0]);
    [attention] = await predict("attention", [text], signal);
    showAttention();
    await showVersion();
  } catch (error) {
    if (signal.aborted) return;
    // Whatever is still shown belongs to older text.
    showTranslation(rows);
    clearDetails();
    byId("problem").textContent = error.message;
  } finally {
    if (!signal.aborted) byId("translation").ariaBusy = "false";
  }
}

byId("source").addEventListener("input", () => {
  pending?.abort();
  clearTimeout(timer);
  byId("translation").ariaBusy = "true";
  timer = setTimeout(translate, PAUSE_MS);
});
for (const id of ["kind", "layer", "head"]) byId(id).addEventListener("change", showAttention);
showVersion();
