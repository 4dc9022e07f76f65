// Gives a blob an address for the service worker, which cannot, and revokes it afterwards.
const channel = new BroadcastChannel('blobs');
channel.onmessage = ({ data }) => channel.postMessage(data instanceof Blob ? URL.createObjectURL(data) : URL.revokeObjectURL(data));

export {};
