import { showCatalogue } from "./catalogue.js";
import { element, find } from "./dom.js";
import { createEditor } from "./editor.js";
import { clearResults, showResults } from "./results.js";

const POLL_MS = 150;
const BUSY = 429;
const editor = createEditor(run, saveDraft);
let examples = [];
let gpus = [];

const example = () => examples[find("#example").selectedIndex];
const gpuOf = (id) => gpus.find((gpu) => gpu.id === id);

async function call(path, body) {
  let response;
  try {
    response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  } catch {
    throw new Error("The playground does not answer. Is `vgpu playground` still running?");
  }
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `${response.status} ${response.statusText}`, { cause: response.status });
  return answer;
}

function setStatus(text, failed = false) {
  Object.assign(find("#status"), { textContent: text, className: failed ? "failed" : "" });
}

function showState(state) {
  const isBusy = state.phase !== "idle";
  find("#run").disabled = isBusy;
  find("#stop").hidden = !isBusy;
  if (state.error) return setStatus(state.error, true);
  if (!state.result) return setStatus(isBusy ? "Compiling and running…" : "");
  const { verdict, seconds, status } = state.result;
  setStatus(`${verdict}, ${seconds.toFixed(1)} s${isBusy ? ". Counting…" : ""}`, status !== 0);
  showResults(state, gpuOf(state.gpu).name, editor);
}

// Until the server's run has ended, whichever page started it.
async function follow() {
  for (let shown = null; ; await new Promise((resume) => setTimeout(resume, POLL_MS))) {
    const state = await call("api/state");
    if (state.phase !== shown) showState(state);
    shown = state.phase;
    if (shown === "idle") return;
  }
}

async function run() {
  if (find("#run").disabled) return;
  showState({ phase: "running" });
  clearResults(editor);
  const options = { check: find("#check").checked, counters: find("#count").checked, keepsL2: find("#keeps-l2").checked };
  try {
    await call("api/run", { source: editor.source, gpu: find("#gpu").value, ...options });
    await follow();
  } catch (error) {
    showState({ phase: "idle", error: error.message });
    if (error.cause === BUSY) await follow();
  }
}

function showView(name) {
  for (const button of document.querySelectorAll("nav button")) {
    const chosen = button.dataset.view === name;
    button.setAttribute("aria-pressed", chosen);
    find(`#${button.dataset.view}`).hidden = !chosen;
  }
}

function fillGpuPicker(gpus) {
  const groups = new Map();
  for (const gpu of gpus) {
    if (!groups.has(gpu.architecture)) groups.set(gpu.architecture, element("optgroup", { label: gpu.architecture }));
    groups.get(gpu.architecture).append(new Option(gpu.name, gpu.id));
  }
  find("#gpu").replaceChildren(...groups.values());
}

function saveDraft(source) {
  const { title, source: original } = example();
  if (source === original) localStorage.removeItem(`draft ${title}`);
  else localStorage.setItem(`draft ${title}`, source);
  find("#reset").hidden = source === original;
}

function openExample() {
  localStorage.example = example().title;
  const draft = localStorage.getItem(`draft ${example().title}`);
  editor.open(draft ?? example().source);
  find("#keeps-l2").checked = example().keepsL2;
  suggestGpu();
}

function useGpu(id) {
  find("#gpu").value = localStorage.gpu = id;
  suggestGpu();
}

// The GPU is the user's to change.
function suggestGpu() {
  const picked = gpuOf(find("#gpu").value);
  const meant = gpuOf(example().gpu || "nvidia/h100");
  const suits = picked === meant || (picked.vendor === meant.vendor && !example().keepsL2);
  find("#hint").hidden = suits;
  find("#hint span").textContent = `This example is meant for the ${meant.name}.`;
  find("#hint button").onclick = () => useGpu(meant.id);
}

async function start() {
  const data = await call("api/start");
  ({ examples, gpus } = data);
  gpus.sort((a, b) => b.vendor.localeCompare(a.vendor) || a.major - b.major || a.minor - b.minor);
  fillGpuPicker(gpus);
  find("#gpu").value = gpuOf(localStorage.gpu)?.id ?? data.gpu;
  find("#gpu").onchange = () => useGpu(find("#gpu").value);
  find("#example").replaceChildren(...examples.map(({ title }) => new Option(title, title, false, title === localStorage.example)));
  find("#example").onchange = () => {
    openExample();
    clearResults(editor);
    if (!find("#run").disabled) setStatus("");
  };
  openExample();
  showCatalogue(gpus, (id) => {
    useGpu(id);
    showView("workbench");
  });
  for (const button of document.querySelectorAll("nav button")) button.onclick = () => showView(button.dataset.view);
  find("#reset").onclick = () => (editor.source = example().source);
  find("#stop").onclick = () => call("api/stop", {});
  find("#run").onclick = run;
  const { phase, source } = await call("api/state");
  if (phase !== "idle" || source === editor.source) await follow();
  else showState({ phase });
}

start().catch((error) => setStatus(error.message, true));
