site_name: voxlight
site_description: Multivariate pattern analysis of fMRI and single units, with permutation tests by default

# The site opens from a folder, and needs no network.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [manual.css]

exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/reference.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - codehilite: { noclasses: true, guess_lang: false }
  - toc: { permalink: "#", toc_depth: 3 }

nav:
  - Overview: index.md
  - quickstart.md
  - other-tools.md
  - Your data:
      - inputs.md
      - estimation.md
      - regions.md
      - surfaces.md
  - Your question:
      - decoding.md
      - searchlight.md
      - time.md
      - across.md
      - groups.md
      - rsa.md
      - regression.md
      - curves.md
      - retinotopy.md
      - units.md
      - tuning.md
      - forward-model.md
  - Your analysis:
      - models.md
      - results.md
      - How do I run a whole study?: studies.md
      - Can I use a GPU?: gpu.md
  - Papers:
      - Symptoms (Coutanche 2011): symptoms.md
      - Whole-brain SVM (Hanson 2008): elimination.md
      - Bilinear logistic regression: bilinear.md
      - Units and voxels (Dubois 2015): face-patches.md
      - Spatial scale (Larsson 2017): spatial-scale.md
  - Reference:
      - statistics.md
      - calibration.md
      - formats.md
      - command-line.md
      - limits.md
      - performance.md
      - every-path.md
      - api.md
      - commands.md
      - architecture.md
