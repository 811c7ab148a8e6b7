site_name: tfctr
theme: readthedocs
nav:
  - Quick start: index.md
  - Models and layers: models.md
  - Sources: sources.md
  - Features: features.md
  - Judging and explaining: evaluation.md
  - Serving: serving.md
  - Daily retraining: retraining.md
  - Scale: scale.md
  - Command line: command-line.md
  - From DeepCTR and TFRS: migrating.md
  - Benchmarks: benchmarks.md
  - API reference: api.md
  - Architecture: architecture.md
markdown_extensions:
  - tables
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warnings: false }
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
