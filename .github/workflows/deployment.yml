name: deployment

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: deployment-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: lint
          create-args: -c conda-forge actionlint docker-compose kubernetes-client shellcheck
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Install the other linters
        run: |
          pipx install kubernetes-validate==1.37.0
          npm install --global dockerfile-utils@0.16.3
      - run: scripts/lint_deployment.sh
        shell: micromamba-shell {0}
      - name: hadolint
        run: >
          docker run --rm --volume "$PWD:/source:ro" --workdir /source hadolint/hadolint:v2.14.0
          hadolint --failure-threshold error Dockerfile serving/Dockerfile

  pipeline-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag keras-transformer .
      - run: docker run --rm --entrypoint keras-transformer keras-transformer pipeline run --help

  tf-serving:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      COMPOSE_FILE: serving/compose.yaml
      MODEL_BASE: ${{ github.workspace }}/out/demo/serving
      SERVING_REST_URL: http://127.0.0.1:8501
      SERVING_GRPC_ADDRESS: 127.0.0.1:8500
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make demo
      - name: Start TF Serving on the demo's model
        run: docker compose up --build --wait --wait-timeout 300
      - name: Run the contract suite against it
        run: .venv/bin/pytest tests/serving/contract
      - name: Build the model into the image
        run: docker build --build-context "model=$MODEL_BASE" --tag translator-with-model serving
      - if: failure()
        run: docker compose logs
      - if: always()
        run: docker compose down
