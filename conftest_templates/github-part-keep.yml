# A separate step, because the cache action alone saves nothing when a run fails.
- name: Save the ledger
  if: ${{ always() }}
  uses: actions/cache/save@v4
  with:
    path: ${{ runner.temp }}/upkeep-cache/ledger.*
    key: upkeep-${{ env.LEDGER }}-${{ github.run_id }}-${{ github.run_attempt }}
