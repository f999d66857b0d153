// Starts two authorization servers on loopback, and runs the program in argv against them.

import { spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const rsa = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const jwk = (key) => key.export({ format: "jwk" });
const signer = rsa();
const secret = `${randomBytes(16).toString("base64")} +%:`;

const machine = (client_id, metadata) => ({
  client_id,
  client_name: client_id,
  grant_types: ["client_credentials"],
  response_types: [],
  redirect_uris: [],
  ...metadata,
});

async function start() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const provider = new Provider(`http://127.0.0.1:${server.address().port}`, {
    jwks: { keys: [jwk(rsa().privateKey)] },
    cookies: { keys: [randomBytes(32).toString("hex")] },
    clients: [
      machine("robot", { client_secret: secret }),
      machine("opaque", { client_secret: secret }),
      machine("signer", {
        token_endpoint_auth_method: "private_key_jwt",
        jwks: { keys: [jwk(signer.publicKey)] },
      }),
    ],
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    ttl: {
      AccessToken: (_ctx, _token, client) => (client.clientName === "short-lived" ? 5 : 600),
      ClientCredentials: 600,
      Grant: 600,
      Interaction: 600,
      RefreshToken: 600,
      Session: 600,
    },
    features: {
      clientCredentials: { enabled: true },
      devInteractions: { enabled: false },
      dPoP: { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => true },
      introspection: { enabled: true, allowedPolicy: () => true },
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_ctx, audience, client) => ({
          audience,
          scope: "read write",
          accessTokenFormat: client.clientName === "opaque" ? "opaque" : "jwt",
        }),
      },
    },
  });
  const serve = provider.callback();
  server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? consent : serve)(request, response),
  );

  // The user is always alice, and she agrees to whatever is asked.
  async function consent(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "alice", clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: "alice" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }

  return provider.issuer;
}

const env = {
  ...process.env,
  ISSUER: await start(),
  OTHER_ISSUER: await start(),
  CLIENT_SECRET: secret,
  KEY_AS_JWK: JSON.stringify(jwk(signer.privateKey)),
  KEY_AS_PEM: signer.privateKey.export({ format: "pem", type: "pkcs1" }),
};
const [status] = await once(spawn(process.argv[2], { env, stdio: "inherit" }), "exit");
process.exit(status ?? 1);
