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
  - Tutorial: tutorial.md
  - Guides:
      - A law from measurements: laws.md
      - Data: data.md
      - Formulas: formulas.md
      - Tuning: tuning.md
      - Fairness: fairness.md
      - Reviewing a model: review.md
      - Claims with exposure: claims.md
      - A survival study: survival.md
      - Features for another model: features.md
      - The report: report.md
      - Exports: exports.md
      - The GPU: gpu.md
      - Long runs and clusters: clusters.md
      - Moving from FEAT or gplearn: moving.md
  - Reference:
      - Python API: api.md
      - Command line and config: cli.md
      - Table files: files.md
      - The model file: model-file.md
  - The project:
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - Contributing: contributing.md
