dependencies:
  - conda-forge::click=8.1
  - pip:
      - requests
