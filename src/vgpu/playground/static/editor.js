// The Ace editor, and the marks on its lines.
export function createEditor(run, changed) {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  ace.config.set("basePath", "editor");
  const view = ace.edit("editor", {
    mode: "ace/mode/c_cpp",
    theme: dark ? "ace/theme/tomorrow_night" : "ace/theme/tomorrow",
    fontSize: 13,
    tabSize: 2,
    wrap: true,
    showPrintMargin: false,
    highlightActiveLine: false,
    useWorker: false,
    enableKeyboardAccessibility: true,
  });
  view.renderer.setScrollMargin(8, 8);
  view.commands.addCommand({ name: "run", bindKey: { win: "Ctrl-Enter", mac: "Command-Enter" }, exec: run });
  let markers = [];

  function mark(notes) {
    markers.forEach((marker) => view.session.removeMarker(marker));
    const rows = new Map(notes.map(({ line, type }) => [line - 1, type]));
    markers = [...rows].map(([row, type]) => view.session.addMarker(new ace.Range(row, 0, row, 1), `marked ${type}`, "fullLine"));
    view.session.setAnnotations(notes.map(({ line, text, type }) => ({ row: line - 1, text, type })));
  }

  view.on("change", () => {
    changed(view.getValue());
    if (markers.length) mark([]);
  });

  return {
    get source() {
      return view.getValue();
    },
    set source(text) {
      view.setValue(text, -1); // it stays in the undo history
    },
    open(text) {
      view.session.setValue(text); // another example's undo history goes
    },
    mark,
    goTo(line) {
      view.gotoLine(line);
      view.focus();
    },
  };
}
