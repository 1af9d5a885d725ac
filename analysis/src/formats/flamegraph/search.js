// Replaces inferno's search, which minds case, looks at the figures too, fails in silence, and
// sees only the zoomed part, so that its share is wrong once the zoom changes.

search = (term) => {
  let pattern;
  try {
    pattern = new RegExp(term, "i");
  } catch {
    pattern = new RegExp(term.replace(/\W/g, "\\$&"), "i");
  }
  reset_search();
  const spans = [];
  for (const frame of frames.children) {
    if (!pattern.test(g_to_text(frame).replace(/ \([^(]*\)$/, ""))) continue;
    const box = find_child(frame, "rect");
    orig_save(box, "fill");
    box.setAttribute("fill", searchcolor);
    const [start, width] = ["fg:x", "fg:w"].map((name) => Number(box.getAttribute(name)));
    spans.push([start, start + width]);
  }
  // A frame that lies within another counts once.
  let [matched, reached] = [0, 0];
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    matched += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  const share = `Matched: ${((100 * matched) / total_samples).toFixed(1)}% of all`;
  matchedtxt.firstChild.nodeValue = spans.length > 0 ? share : `No frame matches ${term}`;
  matchedtxt.classList.remove("hide");
  if (spans.length === 0) return;
  searching = 1;
  searchbtn.firstChild.nodeValue = "Reset Search";
  history.replaceState(null, "", parse_params({ ...get_params(), s: term }));
};
