name: Release
on:
  workflow_dispatch:
    inputs:
      version:
        description: The version, such as 1.2.3
        required: true
      publish:
        description: Publish it. Otherwise this is a dry run.
        type: boolean
        default: false
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ inputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - uses: ./.github/actions/corpora
        with:
          url: ${{ vars.CONFORMANCE_URL }}
      - run: |
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
      - if: ${{ !inputs.publish }}
        run: cargo xtask release "$VERSION" --dry-run
      # An upload cannot be undone, so it comes after all else that can fail.
      - if: ${{ inputs.publish }}
        run: |
          cargo xtask release "$VERSION"
          git push --atomic --follow-tags
          gh release create "v$VERSION" target/dist/ucp-* --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
      - if: ${{ inputs.publish }}
        run: cargo publish --workspace --locked --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
