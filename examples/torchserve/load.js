// One call that is given enough time, then one that is not.
import { sleep } from "k6";
import encoding from "k6/encoding";
import grpc from "k6/net/grpc";

const METHOD = "org.pytorch.serve.grpc.inference.InferenceAPIsService/Predictions";
const client = new grpc.Client();
client.load([], "predictions.proto");

export default function () {
  client.connect("127.0.0.1:7070", { plaintext: true });
  const request = { model_name: "slow", input: { data: encoding.b64encode("hello") } };
  for (const timeout of ["60s", "1s"]) {
    console.log(`deadline ${timeout}: status ${client.invoke(METHOD, request, { timeout }).status}`);
  }
  sleep(3);
  client.close();
}
