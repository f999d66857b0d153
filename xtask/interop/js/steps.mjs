// Takes a client of either SDK version through a plan, and prints what it saw at each step.

/** The command line, `PLAN URL` or `PLAN COMMAND...`, with the plan parsed. */
const [planText, server, ...args] = process.argv.slice(2);
const plan = JSON.parse(planText);

export const pinned = plan.revision;
export const identity = { name: "typescript", version: "1.0.0" };
export const capabilities = { elicitation: { form: {} } };
export const answer = () => ({ action: "accept", content: plan.answer });

export const transport = (Http, Stdio) =>
  server.startsWith("http://") ? new Http(new URL(server)) : new Stdio({ command: server, args });

// The SDK's `onprogress` misses a report that arrives in one read with the result.
const reports = [];
export const onProgress = ({ params }) => reports.push(`${params.progress}/${params.total}`);

export async function run(client, revision) {
  const call = async (params) => {
    const { content, isError } = await client.callTool(params);
    if (isError) throw new Error(content[0].text);
    return content[0].text;
  };
  const steps = {
    list: async () => (await client.listTools()).tools.map((tool) => tool.name).sort().join(" "),
    call: () => call(plan.call),
    read: async () => (await client.readResource({ uri: plan.read })).contents[0].text,
    prompt: async () => (await client.getPrompt(plan.prompt)).messages[0].content.text,
    progress: () => call({ ...plan.progress, _meta: { progressToken: "p" } }).then(() => reports.join(" ")),
    elicit: () => call(plan.elicit),
  };
  const seen = { revision };
  for (const [name, step] of Object.entries(steps)) {
    seen[name] = await step().catch((error) => `error: ${error.message}`);
  }
  await client.transport.terminateSession?.();
  await client.close();
  console.log(JSON.stringify(seen));
}
