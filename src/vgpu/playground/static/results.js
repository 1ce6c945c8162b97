// The output, findings and counters of a run.
import { element, find, row, showSection, table } from "./dom.js";

const ONLY_DEFAULT_CHECKS = "Races, unwritten data, leaks and deadlocks were not looked for. Tick All checks for those.";
const note = (text) => element("p", { className: "quiet" }, text);
const shortName = (name) => element("span", { title: name }, name.replace(/^void |\([^()]*\)$/g, ""));

export function clearResults(editor) {
  editor.mark([]);
  find("#output").textContent = find("#ran-on").textContent = "";
  find("#messages").hidden = true;
  for (const section of ["#findings", "#advice", "#counters"]) showSection(section, []);
}

export function showResults({ result, counters, check, source }, gpuName, editor) {
  find("#ran-on").textContent = `on the ${gpuName}`;
  Object.assign(find("#output"), { textContent: result.stdout || "No output.", className: result.stdout ? "" : "quiet" });
  const explainsItself = result.cards.some(({ places, fix }) => places.length || fix);
  Object.assign(find("#messages"), { hidden: !result.stderr, open: !explainsItself });
  find("#messages pre").textContent = result.stderr;

  const advice = (counters?.lines ?? []).flatMap(({ kernel, line, advice }) =>
    advice.map(({ problem, remedy }) => ({ kind: shortName(kernel).textContent, message: problem, fix: remedy, places: [{ line }] })),
  );
  const isClean = result.status === 0 && result.cards.length === 0;
  const closing = isClean ? [note(check ? "None." : ONLY_DEFAULT_CHECKS)] : [];
  showSection("#findings", [...result.cards.map((each) => card(each, editor)), ...closing]);
  showSection("#advice", advice.map((each) => card(each, editor)));
  showSection("#counters", counters ? countersParts(counters, editor) : []);
  if (source === editor.source) editor.mark([...marks(advice, "warning"), ...marks(result.cards, "error")]);
}

function marks(cards, type) {
  return cards.flatMap(({ kind, message, places }) => places.map(({ line }) => ({ line, type, text: `${kind}: ${message}` })));
}

function link({ line, role }, editor) {
  return element("button", { onclick: () => editor.goTo(line) }, role ? `line ${line}: ${role}` : `line ${line}`);
}

function card({ kind, message, fix, places }, editor) {
  const texts = [element("p", {}, message), ...(fix ? [element("p", { className: "fix" }, fix)] : [])];
  return element("article", { className: "finding" }, element("h3", {}, kind), ...texts, ...places.map((place) => link(place, editor)));
}

function countersParts({ kernels, rows, lineHeadings, lines, note: text }, editor) {
  const notes = text ? [note(text)] : [];
  if (!kernels) return notes;
  const byLine = lines.map((each) => row([shortName(each.kernel), link(each, editor), ...each.values]));
  const linesTable = Object.assign(table(["", "", ...lineHeadings], byLine), { id: "lines" });
  return [...(lines.length ? [linesTable] : []), totalsTable(kernels, rows), ...notes];
}

function totalsTable(kernels, rows) {
  const lines = rows.flatMap(({ group, label, values }, index) => {
    const line = row([label, ...values]);
    if (group === rows[index - 1]?.group) return [line];
    return [element("tr", { className: "group" }, element("td", { colSpan: kernels.length + 1 }, group)), line];
  });
  return table(["", ...kernels.map(shortName)], lines);
}
