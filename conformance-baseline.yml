# Scenarios that are known to fail, as `SCENARIO: REASON` or `SCENARIO:CHECK: REASON`.
# `cargo xtask conformance` fails on any other failure or warning, and on an entry that passes.
server:
  sep-2640-skills-enumeration: The Skills extension is not built yet.
  sep-2640-skills-manifest: The Skills extension is not built yet.
  sep-2640-skills-directory: The Skills extension is not built yet.

client:
  sep-2640-client-no-prefetch: The Skills extension is not built yet.
  sep-2640-client-verify-digest: The Skills extension is not built yet.
  sep-2640-client-verify-size: The Skills extension is not built yet.
  sep-2640-client-verify-frontmatter: The Skills extension is not built yet.
