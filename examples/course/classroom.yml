# For GitHub Classroom. Save it as .github/workflows/classroom.yml in the assignment's template, whose top
# folder is the assignment. Set the variable FOVEA_PACKAGE to the address of your own copy of Fovea's .deb.
name: Autograding Tests
on: [push, repository_dispatch]
permissions:
  checks: write
  actions: read
  contents: read
jobs:
  run-autograding-tests:
    runs-on: ubuntu-24.04
    if: github.actor != 'github-classroom[bot]'
    steps:
      - uses: actions/checkout@v4
      - name: Install Fovea
        env:
          PACKAGE: ${{ vars.FOVEA_PACKAGE }}
        run: |
          curl --fail --location "$PACKAGE" --output "$RUNNER_TEMP/fovea.deb"
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends g++ "$RUNNER_TEMP/fovea.deb"
      - id: lab
        uses: classroom-resources/autograding-command-grader@v1
        with:
          test-name: lab
          command: fovea grade .
          timeout: 5
          max-score: 10
      - uses: classroom-resources/autograding-grading-reporter@v1
        env:
          LAB_RESULTS: ${{ steps.lab.outputs.result }}
        with:
          runners: lab
