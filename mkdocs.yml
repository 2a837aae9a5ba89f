# `make docs` builds the manual into site/. It loads nothing from other hosts, and needs no server.
site_name: pytest-claims
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  *.py
  __pycache__/

not_in_nav: |
  repository/

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css:
  - assets/site.css

extra:
  polyfills:
    - assets/iframe-worker.js # or the plugin `offline` would load one from a CDN

hooks:
  - docs/tools/docstrings.py
  - docs/tools/repository_pages.py
  - docs/tools/page_mentions.py

plugins:
  - offline
  - search:
      # Words also end at punctuation, so that "greater" finds `claim.greater(a, b)`.
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [lib]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warnings: false # tests/test_public_api.py holds the parameters to the signatures
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_toc_entry: false
            show_source: false

markdown_extensions:
  - mdx_truly_sane_lists # nests lists as GitHub does
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      # The anchors that GitHub makes.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-claim.md
      - tutorials/check-your-own-lesson.md
  - Recipes:
      - Everyday claims:
          - recipes/margins-and-budgets.md
          - recipes/debug-a-claim.md
          - recipes/scripts-and-notebooks.md
          - recipes/test-set.md
          - recipes/latency.md
      - The code that you already have:
          - recipes/training-script.md
          - recipes/model-from-a-fixture.md
          - recipes/hydra.md
          - recipes/trackers.md
          - recipes/cache-for-each-seed.md
      - Results that you already have:
          - recipes/recorded-runs.md
          - recipes/logs.md
          - recipes/results-of-other-tools.md
          - recipes/groups-and-folds.md
          - recipes/metrics.md
          - recipes/several-tasks.md
      - A paper:
          - recipes/tuning.md
          - recipes/tables.md
          - recipes/ranks.md
          - recipes/curves.md
          - recipes/figures.md
          - recipes/scaling-laws.md
          - recipes/diverged-runs.md
          - recipes/cite-a-text.md
          - recipes/fill-in-numbers.md
      - Continuous integration:
          - recipes/gate-a-pull-request.md
          - recipes/gate-a-trained-model.md
          - recipes/nightly.md
      - Speed:
          - recipes/batches.md
          - recipes/gpus.md
          - recipes/dask.md
  - Reference:
      - reference/api.md
      - reference/options.md
      - reference/marks-and-outcomes.md
      - reference/command-line.md
      - reference/reports.md
      - reference/record.md
      - reference/recorded-files.md
      - reference/texts.md
      - reference/errors.md
      - reference/messages.md
  - Explanations:
      - explanations/verdicts.md
      - explanations/statistics.md
      - explanations/observations.md
      - explanations/trials.md
      - explanations/sharing-and-reuse.md
      - explanations/revisions.md
      - explanations/history.md
  - The lesson:
      - lesson.md
      - lesson-claims.md
      - recipes/add-a-claim-to-the-lesson.md
  - The project:
      - README: repository/README.md
      - Examples: repository/examples.md
      - performance.md
      - development.md
      - Changelog: repository/CHANGELOG.md
