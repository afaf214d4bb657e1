# Generated from pkg/events by `make generate`.
asyncapi: 3.0.0
info:
  title: evenkeel
  version: "1"
  description: |
    Each cluster has one JetStream stream, evenkeel-CLUSTER. Its messages are CloudEvents in binary mode.
    A content type that ends in +zstd is compressed with Zstandard. MessagePack bodies have the same
    field names as JSON ones. Later releases add fields and types: ignore what you do not know.
channels:
  changes:
    address: evenkeel.{cluster}.{service}.changes
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      changes: {$ref: "#/components/messages/changes"}
  checkpoint:
    address: evenkeel.{cluster}.{service}.checkpoint
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      checkpoint: {$ref: "#/components/messages/checkpoint"}
  claim:
    address: evenkeel.{cluster}.{service}.claim
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      claim: {$ref: "#/components/messages/claim"}
  grouping:
    address: evenkeel.{cluster}.{service}.grouping
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      grouping: {$ref: "#/components/messages/grouping"}
  heartbeat:
    address: evenkeel.{cluster}.{service}.heartbeat
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      heartbeat: {$ref: "#/components/messages/heartbeat"}
  outcome:
    address: evenkeel.{cluster}.{service}.outcome
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      outcome: {$ref: "#/components/messages/outcome"}
  plan:
    address: evenkeel.{cluster}.{service}.plan
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      plan: {$ref: "#/components/messages/plan"}
  repair:
    address: evenkeel.{cluster}.{service}.repair
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      repair: {$ref: "#/components/messages/repair"}
  snapshot-chunk:
    address: evenkeel.{cluster}.{service}.snapshot-chunk
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      snapshot-chunk: {$ref: "#/components/messages/snapshot-chunk"}
  snapshot-end:
    address: evenkeel.{cluster}.{service}.snapshot-end
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      snapshot-end: {$ref: "#/components/messages/snapshot-end"}
  workload:
    address: evenkeel.{cluster}.{service}.workload
    parameters:
      cluster: {$ref: "#/components/parameters/cluster"}
      service: {$ref: "#/components/parameters/service"}
    messages:
      workload: {$ref: "#/components/messages/workload"}
operations:
  changes:
    action: send
    channel: {$ref: "#/channels/changes"}
  checkpoint:
    action: send
    channel: {$ref: "#/channels/checkpoint"}
  claim:
    action: send
    channel: {$ref: "#/channels/claim"}
  grouping:
    action: send
    channel: {$ref: "#/channels/grouping"}
  heartbeat:
    action: send
    channel: {$ref: "#/channels/heartbeat"}
  outcome:
    action: send
    channel: {$ref: "#/channels/outcome"}
  plan:
    action: send
    channel: {$ref: "#/channels/plan"}
  repair:
    action: send
    channel: {$ref: "#/channels/repair"}
  snapshot-chunk:
    action: send
    channel: {$ref: "#/channels/snapshot-chunk"}
  snapshot-end:
    action: send
    channel: {$ref: "#/channels/snapshot-end"}
  workload:
    action: send
    channel: {$ref: "#/channels/workload"}
components:
  parameters:
    cluster:
      description: The cluster's name on the bus, a DNS label.
    service:
      description: The publisher, such as watcher, grouper, planner or actuator.
  messages:
    changes:
      name: dev.evenkeel.changes.v1
      summary: "Changes is a batch of objects that are new or changed, and of those that are gone."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./changes.v1.json"}
    checkpoint:
      name: dev.evenkeel.checkpoint.v1
      summary: "Checkpoint is what a service must remember across a restart."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./checkpoint.v1.json"}
    claim:
      name: dev.evenkeel.claim.v1
      summary: "Claim makes one replica the service's only writer, and fences the one before."
      contentType: application/json
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./claim.v1.json"}
    grouping:
      name: dev.evenkeel.grouping.v1
      summary: "Grouping is what new nodes will look like, and which groups are alike. The latest one never expires: it is also the grouper's memory."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./grouping.v1.json"}
    heartbeat:
      name: dev.evenkeel.heartbeat.v1
      summary: "Heartbeat says that the watcher is in touch with the API server and has nothing to add."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./heartbeat.v1.json"}
    outcome:
      name: dev.evenkeel.outcome.v1
      summary: "Outcome is the actuator's word on one order."
      contentType: application/json
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./outcome.v1.json"}
    plan:
      name: dev.evenkeel.plan.v1
      summary: "Plan is one decision about a whole cluster, with its reasons."
      contentType: application/json
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./plan.v1.json"}
    repair:
      name: dev.evenkeel.repair.v1
      summary: "Repair says that the files of the log were damaged or could not be written, and what that has cost."
      contentType: application/json
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./repair.v1.json"}
    snapshot-chunk:
      name: dev.evenkeel.snapshot-chunk.v1
      summary: "SnapshotChunk is part of the whole state. Chunks count from 0, and take effect together at their SnapshotEnd."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./snapshot-chunk.v1.json"}
    snapshot-end:
      name: dev.evenkeel.snapshot-end.v1
      summary: "SnapshotEnd completes a snapshot, which replaces all that the watcher said before."
      contentType: application/msgpack+zstd
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./snapshot-end.v1.json"}
    workload:
      name: dev.evenkeel.workload.v1
      summary: "WorkloadChange is a workload's replica count before and after, with the reason."
      contentType: application/json
      headers: {$ref: "#/components/schemas/headers"}
      payload: {$ref: "./workload.v1.json"}
  schemas:
    headers:
      type: object
      required: [ce-specversion, ce-id, ce-source, ce-type, ce-time, ce-datacontenttype]
      properties:
        ce-specversion: {const: "1.0"}
        ce-id: {type: string}
        ce-source: {type: string, description: /evenkeel/CLUSTER/SERVICE}
        ce-type: {type: string, description: The message's name.}
        ce-time: {type: string, format: date-time}
        ce-datacontenttype:
          enum: [application/json, application/json+zstd, application/msgpack+zstd]
          description: A JSON body is compressed only if it is larger than 512 KiB.
        ce-traceparent: {type: string, description: W3C trace context.}
