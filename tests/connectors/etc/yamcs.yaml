serverId: test
secretKey: only-for-tests
dataDir: data
instances: [rig]
services:
  - class: org.yamcs.http.HttpServer
    args: {address: 127.0.0.1, port: $http, maxAuthRequestsPerSecond: 1000}  # tests reconnect in quick succession
