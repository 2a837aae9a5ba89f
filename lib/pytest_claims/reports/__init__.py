"""The views of a run: words, Markdown, pages and plots.

This is the last stop on the way of a check. Each view is drawn from records alone, so it can be
drawn again later, on any machine. Nothing here runs a trial or decides a verdict.

Start with `markdown.py`, the simplest whole view, and follow its calls into `sizes.py`.

The words, which all views share, from the smallest to the largest:

- `scales.py` writes a number in its unit. It decides the rounding, with `digits.py`.
- `sides.py` names a check's sides, and chooses the scale for its values.
- `estimates.py` writes an estimate with its range, and `conditions.py` words a condition.
- `sizes.py` says what a check has found, and `regions.py` what it has claimed.
- `sources.py` says what a check has read of recorded runs.
- `sentences.py` joins those into the sentences on a check.
- `advice.py` says what to do about an inconclusive check.
- `methods.py` says which statistical method decided a check.
- `results_tables.py` lays out a table of results, from `table_numbers.py` and `table_captions.py`.
  `rank_diagram.py` draws its ranking.
- `choices.py` says what a `best_of` has chosen, and what each candidate scored.
- `curve_words.py` has the sentences on a curve, and `curve_markers.py` what `fill` quotes of one.
- `words.py` has the words for whole claims and runs, and small helpers such as `plural`.
- `escape.py` makes a user's text safe for Markdown, LaTeX and CSV. `formulas.py` finds its maths.
  `references.py` finds its citations.

The reports of one run:

- `markdown.py` draws `report.md`.
- `pages.py` draws the HTML pages, from the Jinja templates, styles and scripts in `templates/`.
- `plots/` decides what each plot shows, and `canvas.py` and `value_axis.py` turn that into pixels.
- `curve_picture.py` and `curve_axes.py` draw a curve with matplotlib. `plot_text.py` has its names.
- `source_view.py` prepares the source text for `source.html`.
- `paper_files.py` names the files for a paper, and `table_files.py` has those of a table.
- `files.py` writes all those. `ownership.py` and `paper_list.py` keep it off the user's files.
- `shown.py` has the checks, tables and curves that verbs return, which can print themselves.

Several runs:

- `changes.py` says what a new record shows against earlier ones, for `compare`.
- `overview.py` describes a history. `trend_texts.py` words each check's nights, `timeline.py`
  places them in time, and `pooled.py` says what their values show together.
- `edits.py` words what differs between two nights, and `movements.py` shifts and drifts.

An author's own text:

- `fill.py` writes a record's numbers into it, and `fill_values.py` gives each marker its value.
- `marker_targets.py` finds the entry that a marker names, and `marker_parts.py` writes its text.

The terminal's summary is in `plugin/terminal.py`, since it needs pytest.
"""
