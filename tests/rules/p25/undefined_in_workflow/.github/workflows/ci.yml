on:
  workflow_dispatch:
    inputs:
      level: {}
jobs:
  build:
    strategy: &shared
      matrix:
        include:
          - python: "3.15"
    steps:
      - id: version
        run: echo ${{ matrix.python }} ${{ inputs.level }} steps.example
      - run: |
          echo ${{ steps.version.outputs.value }}
          echo ${{ inputs.mode }}  #! undefined-in-workflow
  test:
    strategy: *shared
    if: needs.build.result == 'success'  #! undefined-in-workflow
    steps:
      - run: echo ${{ matrix.python }}
      - run: echo ${{ matrix.os || 'linux' }}  #! undefined-in-workflow:hardening
  deploy:
    needs: [test]
    strategy:
      matrix: ${{ fromJSON(needs.test.outputs.matrix) }}
    steps:
      - run: echo ${{ matrix.region }}
      - run: echo ${{ steps.cache.outputs.hit }}  #! undefined-in-workflow
