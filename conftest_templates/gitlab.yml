upkeep:
  stage: test
  image: python:3.15
  timeout: 20 minutes
  interruptible: true
  inherit:
    default: false
  variables:
    INSTALL_SOURCE: "<install source>"
  cache:
    key: upkeep-$CI_COMMIT_REF_SLUG
    fallback_keys:
      - upkeep-$CI_DEFAULT_BRANCH
    paths:
      - .upkeep-state/
    when: always
  script:
    - pip install --quiet "$INSTALL_SOURCE"
    - upkeep audit --upkeep-state=.upkeep-state --upkeep-report=upkeep-report --upkeep-compact
  artifacts:
    when: always
    expose_as: upkeep report
    paths:
      - upkeep-report/
    reports:
      junit: upkeep-report/junit.xml
