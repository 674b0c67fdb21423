site_name: feat
site_description: Short formulas that predict well, evolved on the GPU or the CPU
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - A formula for a table:
      - Tutorial: tutorial.md
      - Data: data.md
      - Formulas: formulas.md
      - Tuning: tuning.md
      - Exports: exports.md
  - A law: laws.md
  - A rating or risk model:
      - Claims with exposure: claims.md
      - Scorecards: scorecards.md
      - A survival study: survival.md
      - Reviewing a model: review.md
      - The report: report.md
      - Fairness: fairness.md
  - Forecasts and events: series.md
  - Features for boosting: features.md
  - A GPU or a cluster:
      - The GPU: gpu.md
      - Long runs and clusters: clusters.md
  - Reference:
      - Python API: api.md
      - Command line and config: cli.md
      - Table files: files.md
      - The model file: model-file.md
      - Moving from FEAT or gplearn: moving.md
  - The project:
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - Contributing: contributing.md
