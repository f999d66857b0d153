# Scenarios that are known to fail, as `SCENARIO: REASON` or `SCENARIO:CHECK: REASON`.
# `cargo xtask conformance` fails on any other failure or warning, and on an entry that passes.
server:
  tasks-lifecycle: The Tasks extension is not built yet.
  tasks-capability-negotiation: The Tasks extension is not built yet.
  tasks-wire-fields: The Tasks extension is not built yet.
  tasks-request-state-removal: The Tasks extension is not built yet.
  tasks-mrtr-input: The Tasks extension is not built yet.
  tasks-request-headers: The Tasks extension is not built yet.
  tasks-dispatch-and-envelope: The Tasks extension is not built yet.
  tasks-required-task-error: The Tasks extension is not built yet.
  tasks-mrtr-composition: The Tasks extension is not built yet.
  sep-2640-skills-enumeration: The Skills extension is not built yet.
  sep-2640-skills-manifest: The Skills extension is not built yet.
  sep-2640-skills-directory: The Skills extension is not built yet.

client:
  auth/metadata-default: Authorization is not built yet.
  auth/metadata-var1: Authorization is not built yet.
  auth/metadata-var2: Authorization is not built yet.
  auth/metadata-var3: Authorization is not built yet.
  auth/basic-cimd: Authorization is not built yet.
  auth/scope-from-www-authenticate: Authorization is not built yet.
  auth/scope-from-scopes-supported: Authorization is not built yet.
  auth/scope-omitted-when-undefined: Authorization is not built yet.
  auth/scope-step-up: Authorization is not built yet.
  auth/scope-retry-limit: Authorization is not built yet.
  auth/token-endpoint-auth-basic: Authorization is not built yet.
  auth/token-endpoint-auth-post: Authorization is not built yet.
  auth/token-endpoint-auth-none: Authorization is not built yet.
  auth/pre-registration: Authorization is not built yet.
  auth/resource-mismatch: Authorization is not built yet.
  auth/offline-access-scope: Authorization is not built yet.
  auth/offline-access-not-supported: Authorization is not built yet.
  auth/authorization-server-migration: Authorization is not built yet.
  auth/iss-supported: Authorization is not built yet.
  auth/iss-not-advertised: Authorization is not built yet.
  auth/iss-supported-missing: Authorization is not built yet.
  auth/iss-wrong-issuer: Authorization is not built yet.
  auth/iss-unexpected: Authorization is not built yet.
  auth/iss-normalized: Authorization is not built yet.
  auth/metadata-issuer-mismatch: Authorization is not built yet.
  auth/client-credentials-jwt: Authorization is not built yet.
  auth/client-credentials-basic: Authorization is not built yet.
  auth/enterprise-managed-authorization: Authorization is not built yet.
  auth/dpop: Authorization is not built yet.
  auth/dpop-nonce: Authorization is not built yet.
  auth/wif-jwt-bearer: Authorization is not built yet.
  auth/2025-03-26-oauth-metadata-backcompat: Authorization is not built yet.
  auth/2025-03-26-oauth-endpoint-fallback: Authorization is not built yet.
  sep-2640-client-no-prefetch: The Skills extension is not built yet.
  sep-2640-client-verify-digest: The Skills extension is not built yet.
  sep-2640-client-verify-size: The Skills extension is not built yet.
  sep-2640-client-verify-frontmatter: The Skills extension is not built yet.
