const SESSION_EVENTS = ["session.created", "session.idle", "session.compacted", "session.deleted", "session.error"];
const EVENTS = [...SESSION_EVENTS, "permission.asked"];
const WARNING_SHOWN = 15_000;

// A failed read or edit gets no `tool.execute.after`.
function isFailedTool(event) {
  const part = event?.properties?.part;
  return event?.type === "message.part.updated" && part?.type === "tool" && part.state?.status === "error";
}

export const Stallwatch = async (context) => {
  const relay = (hook) => async (input, output) => {
    const { nudge, deny, stop } = await ask({ hook, input, output });
    try {
      const path = { id: input.sessionID };
      const parts = [{ type: "text", text: nudge, synthetic: true }];
      if (nudge) await context.client.session.prompt({ path, body: { ...speakers.get(path.id), noReply: true, parts } });
      if (stop) await context.client.session.abort({ path });
    } catch {
      // As above.
    }
    if (hook === "tool.execute.before" && (stop || deny)) throw new Error(stop || deny);
  };
  // For the person alone. It is not awaited, since without a screen nobody may take it.
  const warn = async (message) => {
    try {
      await context.client.tui.showToast({ body: { message, variant: "warning", duration: WARNING_SHOWN } });
    } catch {
      // As above.
    }
  };
  // A message that names none would switch the session to the default agent and model.
  const speakers = new Map();
  // A reply names only its request, so the call that waits is kept here.
  const waitingCalls = new Map();

  return {
    "chat.message": async (input, output) => {
      const { agent, model, system, tools, format } = output?.message ?? {};
      speakers.set(input?.sessionID, { agent, model, system, tools, format, variant: input?.variant });
      const { stop, systemMessage } = forward({ hook: "chat.message", input, output });
      if (systemMessage) warn(systemMessage);
      if (stop) throw new Error(stop); // the prompt is a machine's, and the session has been stopped
    },
    "tool.execute.before": relay("tool.execute.before"),
    "tool.execute.after": relay("tool.execute.after"),
    event: async (input) => {
      const event = input?.event;
      const properties = event?.properties ?? {};
      if (event?.type === "permission.asked") waitingCalls.set(properties.id, properties.tool?.callID);
      if (event?.type === "permission.replied") {
        const callID = waitingCalls.get(properties.requestID);
        waitingCalls.delete(properties.requestID);
        forward({ hook: "event", event: { ...event, properties: { ...properties, callID } } });
      }
      if (EVENTS.includes(event?.type) || isFailedTool(event)) forward({ hook: "event", event });
    },
  };
};
