on: [pull_request_target]
jobs:
  build:
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }} #! untrusted-checkout
      - run: make
  approved:
    environment: review
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.head_ref }} #! untrusted-checkout:hardening
      - uses: ./build
  base:
    steps:
      - uses: actions/checkout@v4
      - run: make
