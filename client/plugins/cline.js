const PATIENCE = 2_800; // Cline fails a hook after three seconds

let session = {}; // each has a process of its own for its plugins
const prompted = new Set(); // the runs whose prompt has been told

function payloadOf(hook, snapshot, fields) {
  const agent = snapshot?.parentAgentId ? snapshot.agentId : undefined;
  return { hook_event_name: hook, ...session, agent_id: agent, ...fields };
}

function callOf({ toolCall, input }) {
  return { tool_use_id: toolCall?.toolCallId, tool_name: toolCall?.toolName, tool_input: input };
}

function lastPrompt(messages) {
  const texts = (message) => (message?.content ?? []).filter((part) => part.type === "text").map((part) => part.text);
  return texts(messages?.findLast((message) => message.role === "user" && texts(message).length)).join("\n");
}

async function relay(hook, snapshot, fields) {
  if (!session.session_id) return {};
  const { nudge, deny, stop } = await ask(payloadOf(hook, snapshot, fields), { timeout: PATIENCE });
  if (stop) return { stop: true, reason: stop };
  return deny ? { skip: true, reason: deny } : { appendContext: nudge };
}

export default {
  name: "stallwatch",
  manifest: { capabilities: ["hooks"] },
  setup(_, context) {
    session = { session_id: context?.session?.sessionId, cwd: context?.cwd ?? context?.workspaceInfo?.rootPath };
    if (session.session_id) forward(payloadOf("SessionStart"), PATIENCE);
  },
  hooks: {
    // `beforeRun` comes before the prompt is among the messages.
    async beforeModel({ snapshot }) {
      if (prompted.has(snapshot.runId)) return undefined;
      prompted.add(snapshot.runId);
      const { stop, reason } = await relay("UserPromptSubmit", snapshot, { prompt: lastPrompt(snapshot.messages) });
      return stop ? { stop, reason } : undefined;
    },
    beforeTool: (event) => relay("PreToolUse", event.snapshot, callOf(event)),
    afterTool(event) {
      const response = { output: event.result?.output, isError: event.result?.isError };
      return relay("PostToolUse", event.snapshot, { ...callOf(event), tool_response: response });
    },
    async afterRun({ snapshot, result }) {
      prompted.delete(snapshot.runId);
      const ending = { status: result?.status, error: snapshot.lastError, last_assistant_message: result?.outputText };
      await relay(snapshot.parentAgentId ? "SubagentStop" : "Stop", snapshot, ending);
    },
  },
};
