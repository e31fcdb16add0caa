// The generated code, under a short name.
export * from "./gen/sheaf/daemon/v1/daemon_pb.js";
