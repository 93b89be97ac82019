site_name: structrl
theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
nav:
  - Quick start: index.md
  - Import a block: [blocks.md, search.md, examples.md]
  - Run a recipe: [runs.md, recipes.md, tasks.md]
  - Check and compare: [testing.md, sweeps.md]
  - Background: [results.md, planning.md, belief.md, architecture.md, performance.md]
  - Reference:
      - reference/index.md
      - reference/protocols.md
      - reference/encoders.md
      - reference/filters.md
      - reference/simulators.md
      - reference/search.md
      - reference/replay.md
      - reference/agents.md
      - reference/envs.md
      - reference/training.md
      - reference/runs.md
      - reference/analysis.md
      - reference/testing.md
      - reference/recipes.md
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_", "!extra_state$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            inherited_members: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
