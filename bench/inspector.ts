/** A DevTools connection to the Worker's own isolate. Start Miniflare with `inspectorPort: 0`. */
export async function inspect(worker) {
  const { host } = await worker.miniflare.getInspectorURL();
  const targets = await (await fetch(`http://${host}/json`)).json();
  const { webSocketDebuggerUrl } = targets.find(({ id }) => id === "core:user:worker");
  const socket = new WebSocket(webSocketDebuggerUrl);
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onerror = reject;
  });
  const waiting = new Map();
  socket.onmessage = ({ data }) => {
    const { id, result } = JSON.parse(data);
    waiting.get(id)?.(result);
  };
  return {
    call: (method: string, params = {}) =>
      new Promise((resolve) => {
        const id = waiting.size + 1;
        waiting.set(id, resolve);
        socket.send(JSON.stringify({ id, method, params }));
      }),
    close: () => socket.close(),
  };
}
