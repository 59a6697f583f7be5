// node-hl7-server on loopback. Prints its port, then a line of JSON for each message, as it understood it.
import net from "node:net";
import { Server } from "node-hl7-server";

// The library passes its bindAddress under a name that Node ignores, and would listen on every interface.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (_, ready) {
  return listen.call(this, { host: "127.0.0.1", port: 0 }, () => {
    console.log(this.address().port);
    ready();
  });
};

const FIELDS = ["MSH.9.3", "MSH.10", "PID.3.1", "ORC.1", "ORC.2.1", "OBR.4.1", "SPM.2"];

new Server({ bindAddress: "127.0.0.1" }).createInbound({ port: 1 }, async (request, response) => {
  const message = request.getMessage();
  console.log(JSON.stringify(Object.fromEntries(FIELDS.map((name) => [name, message.get(name).toString()]))));
  await response.sendResponse("AA");
});
