site_name: tfctr
theme:
  font: false
  features: [content.code.copy]
exclude_docs: "*.py"
nav:
  - Quick start: index.md
  - Training in one call: training.md
  - Models and layers: models.md
  - Tuning: tuning.md
  - Sources: sources.md
  - Features: features.md
  - Sequences: sequences.md
  - Several labels: labels.md
  - Judging and explaining: evaluation.md
  - Serving: serving.md
  - A week in production: retraining.md
  - GPUs and several machines: scale.md
  - Command line: command-line.md
  - Extending tfctr: extending.md
  - From DeepCTR and TFRS: migrating.md
  - Benchmarks: benchmarks.md
  - API reference:
      - Main functions: api/index.md
      - Features and labels: api/features.md
      - Sources: api/io.md
      - Models: api/models.md
      - Layers: api/layers.md
      - Judging and explaining: api/evaluation.md
      - Serving: api/serving.md
      - Integrations: api/integrations.md
  - Architecture: architecture.md
markdown_extensions:
  - tables
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              { warnings: false, returns_multiple_items: false, returns_named_value: false }
            extensions: [docs/_keywords.py]
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
