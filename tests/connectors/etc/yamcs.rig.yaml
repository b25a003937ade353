services:
  - class: org.yamcs.archive.XtceTmRecorder
  - class: org.yamcs.archive.ParameterRecorder
  - class: org.yamcs.archive.AlarmRecorder
  - class: org.yamcs.archive.EventRecorder
  - class: org.yamcs.archive.CommandHistoryRecorder
  - class: org.yamcs.archive.ReplayServer
  - class: org.yamcs.ProcessorCreatorService
    args: {name: realtime, type: realtime}
dataLinks:
  - &downlink
    name: live
    class: org.yamcs.tctm.TcpTmDataLink
    stream: tm_realtime
    host: 127.0.0.1
    port: $live
    packetInputStreamClassName: org.yamcs.tctm.CcsdsPacketInputStream
    packetInputStreamArgs: {}
    packetPreprocessorClassName: org.yamcs.tctm.GenericPacketPreprocessor
    packetPreprocessorArgs: {timestampOffset: 6, seqCountOffset: 0}
  - <<: *downlink
    name: dump
    stream: tm_dump
    port: $dump
  - name: uplink
    class: org.yamcs.tctm.TcpTcDataLink
    stream: tc_realtime
    host: 127.0.0.1
    port: $uplink
    commandPostprocessorClassName: org.yamcs.tctm.GenericCommandPostprocessor
mdb:
  - {type: xtce, args: {file: etc/rig.xml}}
streamConfig:
  tm: [{name: tm_realtime, processor: realtime}, {name: tm_dump}]
  tc: [{name: tc_realtime, processor: realtime}]
  cmdHist: [cmdhist_realtime, cmdhist_dump]
  event: [events_realtime, events_dump]
  param: [pp_realtime, pp_dump]
  parameterAlarm: [alarms_realtime]
  eventAlarm: [event_alarms_realtime]
