# The manual. `zensical serve` shows it, and `zensical build --strict` writes site/.
site_name: napari-cest
site_description: CEST MRI analysis in napari
use_directory_urls: false # so that site/index.html also opens from disk
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, src]

nav:
  - Home: index.md
  - Guides:
      - A first analysis: tutorial.md
      - A rodent study: rodent-study.md
      - Clinical 3D APTw: clinical-aptw.md
      - Choosing a denoiser: choosing-a-denoiser.md
  - Using it:
      - The dock: dock.md
      - Commands and files: commands.md
      - Python: api.md
      - Checks and questions: questions.md
      - Image formats: formats.md
      - Saturation offsets: offsets.md
      - Comparing denoisers: compare.md
      - Studies: studies.md
      - Projects: projects.md
      - Simulation: simulation.md
  - Methods:
      - Corrections and fits: methods.md
      - Motion: motion.md
      - Regions: regions.md
      - Denoising: denoising.md
      - Classical denoisers: denoisers-classical.md
      - Published networks: networks.md
      - subspace-net: subspace-net.md
      - Citations: citations.md
  - Measured:
      - Validation: validation.md
      - Speed: speed.md
      - Reproducing the papers: reproduction.md
  - Reference:
      - Every option: reference-commands.md
      - Every function: reference-python.md
  - Contributing:
      - Architecture: architecture.md
      - Plug-ins: plugins.md
      - Development: development.md

theme:
  font: false # the reader's own fonts, so that no page fetches anything
  logo: images/icon.svg
  favicon: images/icon.svg
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: lucide/sun, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: lucide/moon, name: Switch to light }

# Only what GitHub renders too.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - macros:
      module_name: docs/macros
      render_by_default: false
      force_render_paths: |
        index.md
        reference-*.md
      on_error_fail: true
      on_undefined: strict
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            separate_signature: true
            show_signature_annotations: true
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            members: false
            show_attribute_values: false
            show_source: false
