# The least that the connector needs, as docs/yamcs.md lists it.
Warden:
  ReadParameter: [".*"]
  ReadPacket: [".*"]
  Command: [".*"]
  CommandHistory: [".*"]
  System: [GetMissionDatabase, ReadAlarms, WriteEvents, ControlCommandQueue]
