name: Fetch the conformance corpora
description: Unpacks them beside the checkout, where `cargo xtask ci` looks for them.
inputs:
  url:
    description: A .tar.gz of the folder `conformance`.
    required: true
runs:
  using: composite
  steps:
    - run: |
        : "${URL:?set the repository variable CONFORMANCE_URL, as docs/developing.md says}"
        mkdir -p ../shared
        curl --fail --silent --show-error --location "$URL" | tar -xz -C ../shared
      shell: bash
      env:
        URL: ${{ inputs.url }}
