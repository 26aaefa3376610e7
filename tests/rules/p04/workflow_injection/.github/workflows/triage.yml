on: pull_request
env:
  TITLE: ${{ github.event.pull_request.title }}
jobs:
  triage:
    runs-on: ubuntu-latest
    steps:
      - run: |
          echo "${{ inputs.name || github.head_ref }}" #! workflow-injection
          echo "${{ (github.base_ref == 'main' && github['head_ref']) || 'none' }}" #! workflow-injection
          echo "${{ format('{0} }} {1}', github.sha, github.event.commits[0].message) }}" #! workflow-injection
          echo '${{ toJSON(github.event) }}' #! workflow-injection
          echo "${{ env.TITLE }}" #! workflow-injection
          echo "$TITLE ${{ github.event.pull_request.number }} ${{ 'github.head_ref' }}"
          echo "${{ github.head_ref == 'main' }} ${{ !github.head_ref }} ${{ github.head_ref && 'pr' || 'push' }}"
          echo "${{ contains(github.event.pull_request.body, 'skip') }}"
      - uses: actions/github-script@v7
        with:
          script: console.log("${{ github.event.comment.body }}") #! workflow-injection
          name: ${{ github.head_ref }}
