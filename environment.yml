# Lower bounds and not the pins of uv.lock, since conda-forge trails PyPI.
name: rocpaper
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # cvxpy's solvers have no builds for 3.15
  - babel>=2.14
  - charset-normalizer>=3.3
  - clarabel>=0.11
  - cloudpickle>=3
  - cvxpy>=1.8
  - doit>=0.36
  - filelock>=3.13
  - ipykernel>=7.3
  - ipython>=9
  - jinja2>=3.1
  - joblib>=1.5
  - jupyter_client>=8.9
  - jupyterlab>=4.2
  - lazy-loader>=0.4
  - matplotlib-base>=3.10
  - nbconvert>=7.16
  - nbformat>=5.10
  - numpy>=2.3
  - pandas>=3
  - papermill>=2.6
  - psutil>=5.9
  - pyarrow>=17
  - pygments>=2.19
  - python-docx>=1.1
  - pyyaml>=6
  - scipy>=1.15
  - seaborn-base>=0.13.2
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - xlsxwriter>=3.2
  - pip
  - pip:
      - -e .  # and with it latex2mathml, pyreadstat and python-calamine
