# The privileges that docs/yamcs.md lists.
Warden:
  ReadParameter: [".*"]
  ReadPacket: [".*"]
  Command: [".*"]
  CommandHistory: [".*"]
  System: [GetMissionDatabase, ReadAlarms, WriteEvents, ControlCommandQueue]
