const HOOK_TIMEOUT = LONGEST_PAUSE + 5_000; // after which OpenClaw would refuse the call
const MOST_SESSIONS = 1_000; // that are remembered, since a gateway runs for weeks

const begun = new Set();

// A call from within a script has no entry in the transcript. The script's own call has.
function isNested(event) {
  return event.toolCallId?.startsWith("tool_search_code:");
}

function callOf(event) {
  return { tool_use_id: event.toolCallId, tool_name: event.toolName, tool_input: event.params };
}

// Any other prompt is a message on some channel, or comes from the command line.
function speakerOf({ trigger }) {
  return trigger && !["user", "manual"].includes(trigger) ? { author: "machine" } : undefined;
}

async function carryOut({ nudge, stop }, session) {
  if (!nudge && !stop) return;
  const runtime = await import("openclaw/plugin-sdk/agent-harness-runtime");
  if (stop) runtime.abortAgentHarnessRun(session);
  else runtime.queueAgentHarnessMessage(session, nudge);
}

function register(api) {
  const payloadOf = (hook, context, fields) => {
    const cwd = context.workspaceDir ?? api.runtime.agent?.resolveAgentWorkspaceDir?.(api.config, context.agentId);
    const names = { session_id: context.sessionId, cwd };
    // Its own `session_start` does not come for a run on the command line.
    if (!begun.has(context.sessionId)) {
      if (begun.size >= MOST_SESSIONS) begun.clear();
      begun.add(context.sessionId);
      forward({ hook_event_name: "SessionStart", ...names });
    }
    return { hook_event_name: hook, ...names, ...fields };
  };

  // An exception in a handler would block the tool.
  const on = (name, handle) => {
    const guarded = async (event, context) => {
      try {
        return context?.sessionId && !isNested(event) ? await handle(event, context) : undefined;
      } catch {
        return undefined;
      }
    };
    api.on(name, guarded, { timeoutMs: HOOK_TIMEOUT });
  };

  on("before_agent_run", async ({ prompt }, context) => {
    const { stop } = await ask(payloadOf("UserPromptSubmit", context, { prompt, speaker: speakerOf(context) }));
    return stop ? { outcome: "block", reason: stop, message: stop } : undefined;
  });
  on("before_tool_call", async (event, context) => {
    const orders = await ask(payloadOf("PreToolUse", context, callOf(event)), { signal: context.abortSignal });
    await carryOut(orders, context.sessionId).catch(() => {});
    const reason = orders.stop || orders.deny;
    return reason ? { block: true, blockReason: reason } : undefined;
  });
  on("after_tool_call", (event, context) => {
    const { content = event.error, details } = event.result ?? {};
    const response = { content, details, isError: Boolean(event.error) };
    const orders = forward(payloadOf("PostToolUse", context, { ...callOf(event), tool_response: response }));
    return carryOut(orders, context.sessionId);
  });
  on("agent_end", ({ error }, context) => void forward(payloadOf("Stop", context, { status: error && "error", error })));
  on("session_end", ({ reason }, context) => void forward(payloadOf("SessionEnd", context, { reason })));
}

export default { id: "stallwatch", name: "stallwatch", register };
