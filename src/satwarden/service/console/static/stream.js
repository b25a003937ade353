// A worker that holds one event stream for all of a browser's tabs, since a browser allows only six connections a server.
const tabs = new BroadcastChannel("changes");

function listen() {
  const stream = new EventSource("/api/events");
  stream.onopen = stream.onmessage = () => tabs.postMessage(null);
  stream.onerror = () => {
    stream.close();
    setTimeout(listen, 3000);
  };
}

listen();
