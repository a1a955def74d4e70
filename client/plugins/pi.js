function payloadOf(hook, context, fields) {
  const { sessionManager: session, cwd } = context;
  const names = { session_id: session.getSessionId(), transcript_path: session.getSessionFile() };
  return { hook_event_name: hook, ...names, cwd, ...fields };
}

function callOf(event, input) {
  return { tool_use_id: event.toolCallId, tool_name: event.toolName, tool_input: input };
}

// What comes by `rpc` may have been typed into an editor, or sent by a script.
function speakerOf(source, context) {
  if (!context.hasUI) return { author: "machine", headless: true };
  return { interactive: { author: "person", headless: false }, extension: { author: "machine" } }[source];
}

export default function stallwatch(pi) {
  // A result does not repeat the arguments, and a call with wrong ones gets no `tool_call`.
  const inputs = new Map();

  // An exception in a handler would block the tool.
  const on = (name, handle) =>
    pi.on(name, async (event, context) => {
      try {
        return event.parentToolCallId ? undefined : await handle(event, context);
      } catch {
        return undefined;
      }
    });

  const relay = async (hook, context, fields) => {
    const orders = await ask(payloadOf(hook, context, fields), { signal: context.signal });
    const note = { customType: "stallwatch", content: orders.nudge, display: true };
    if (orders.nudge) pi.sendMessage(note, { deliverAs: "steer" });
    return orders;
  };

  on("session_start", (_, context) => void forward(payloadOf("SessionStart", context)));
  on("input", ({ text, source }, context) => {
    const fields = { prompt: text, speaker: speakerOf(source, context) };
    const { stop, systemMessage } = forward(payloadOf("UserPromptSubmit", context, fields));
    if (stop || systemMessage) context.ui.notify(stop || systemMessage, "warning");
    return stop ? { action: "handled" } : undefined;
  });
  on("tool_execution_start", (event) => void inputs.set(event.toolCallId, event.args));
  on("tool_call", async (event, context) => {
    const { deny, stop } = await relay("PreToolUse", context, callOf(event, event.input));
    if (stop) context.abort();
    return stop || deny ? { block: true, reason: stop || deny } : undefined;
  });
  on("tool_execution_end", async (event, context) => {
    const call = callOf(event, inputs.get(event.toolCallId));
    inputs.delete(event.toolCallId);
    const response = { content: event.result?.content, details: event.result?.details, isError: event.isError };
    const { stop } = await relay("PostToolUse", context, { ...call, tool_response: response });
    if (stop) context.abort();
  });
  on("ui_prompt_start", ({ title }, context) => {
    const fields = { notification_type: "elicitation_dialog", message: title };
    if (!context.isIdle()) forward(payloadOf("Notification", context, fields));
  });
  on("ui_prompt_end", (_, context) => {
    if (!context.isIdle()) forward(payloadOf("Notification", context, { notification_type: "elicitation_complete" }));
  });
  on("agent_end", ({ messages }, context) => {
    const last = messages.findLast((message) => message.role === "assistant");
    forward(payloadOf("Stop", context, { status: last?.stopReason, error: last?.errorMessage }));
  });
  on("session_shutdown", ({ reason }, context) => {
    if (reason !== "reload") forward(payloadOf("SessionEnd", context, { reason }));
  });
}
