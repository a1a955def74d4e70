// An agent on the Claude Agent SDK, with no code of ours. Its arguments are the SDK's module and the task.
const { query } = await import(process.argv[2]);

const options = { allowedTools: ["Bash"], permissionMode: "default" };
for await (const message of query({ prompt: process.argv[3], options })) console.log(message.type);
