package events

// Kind is the last token of an event's subject, and the middle of its type.
type Kind string

// The kinds of event.
const (
	KindChanges       Kind = "changes"
	KindSnapshotChunk Kind = "snapshot-chunk"
	KindSnapshotEnd   Kind = "snapshot-end"
	KindHeartbeat     Kind = "heartbeat"
	KindGrouping      Kind = "grouping"
	KindPlan          Kind = "plan"
	KindOutcome       Kind = "outcome"
	KindWorkload      Kind = "workload"
	KindCheckpoint    Kind = "checkpoint"
	KindClaim         Kind = "claim"
	KindRepair        Kind = "repair"
)

// Body is the data of an event: a pointer to one of this package's types.
type Body interface{ Kind() Kind }

// Kind implements Body.
func (*Changes) Kind() Kind { return KindChanges }

// Kind implements Body.
func (*SnapshotChunk) Kind() Kind { return KindSnapshotChunk }

// Kind implements Body.
func (*SnapshotEnd) Kind() Kind { return KindSnapshotEnd }

// Kind implements Body.
func (*Heartbeat) Kind() Kind { return KindHeartbeat }

// Kind implements Body.
func (*Grouping) Kind() Kind { return KindGrouping }

// Kind implements Body.
func (*Plan) Kind() Kind { return KindPlan }

// Kind implements Body.
func (*Outcome) Kind() Kind { return KindOutcome }

// Kind implements Body.
func (*WorkloadChange) Kind() Kind { return KindWorkload }

// Kind implements Body.
func (*Checkpoint) Kind() Kind { return KindCheckpoint }

// Kind implements Body.
func (*Claim) Kind() Kind { return KindClaim }

// Kind implements Body.
func (*Repair) Kind() Kind { return KindRepair }
