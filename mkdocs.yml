site_name: isodask
site_description: Exact, fast and resumable manifold learning
use_directory_urls: false

nav:
  - index.md
  - Getting started: [install.md, tutorial.md, examples.md, api.md, scikit-learn.md]
  - Your data: [formats.md, samples.md, preparing.md]
  - Methods: [methods.md, denoising.md, stress.md, pseudotime.md]
  - Judging a map: [trust.md, evaluation.md]
  - Scaling up: [large.md, clusters.md, performance.md]
  - Reference: [cli.md, reference.md, outputs.md, architecture.md]

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another host.
  navigation_depth: 2

extra_css: [site.css]
markdown_extensions: [def_list]

hooks: [docs/reference.py]
exclude_docs: |
  *.py
  __pycache__/
