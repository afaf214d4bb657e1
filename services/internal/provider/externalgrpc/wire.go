package externalgrpc

import "time"

// These are the messages that we use, with the protocol's field numbers. Version 1.35 replaced the fields that held
// Kubernetes' own types, so requests fill both kinds, and either is read from an answer.

const service = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"

// message makes a struct with tags a message to the protobuf runtime. Each is decoded into once, so there is nothing to reset.
type message struct{}

func (*message) Reset()         {}
func (*message) String() string { return "" }
func (*message) ProtoMessage()  {}

type empty struct{ message }

type groupRequest struct {
	message
	ID string `protobuf:"bytes,1,opt,name=id,proto3"`
}

type nodeGroup struct {
	message
	ID      string `protobuf:"bytes,1,opt,name=id,proto3"`
	MinSize int32  `protobuf:"varint,2,opt,name=minSize,proto3"`
	MaxSize int32  `protobuf:"varint,3,opt,name=maxSize,proto3"`
}

type nodeGroupsResponse struct {
	message
	NodeGroups []*nodeGroup `protobuf:"bytes,1,rep,name=nodeGroups,proto3"`
}

type targetSizeResponse struct {
	message
	TargetSize int32 `protobuf:"varint,1,opt,name=targetSize,proto3"`
}

type resizeRequest struct {
	message
	Delta int32  `protobuf:"varint,1,opt,name=delta,proto3"`
	ID    string `protobuf:"bytes,2,opt,name=id,proto3"`
}

type node struct {
	message
	ProviderID  string            `protobuf:"bytes,1,opt,name=providerID,proto3"`
	Name        string            `protobuf:"bytes,2,opt,name=name,proto3"`
	Labels      map[string]string `protobuf:"bytes,3,rep,name=labels,proto3" protobuf_key:"bytes,1" protobuf_val:"bytes,2"`
	Annotations map[string]string `protobuf:"bytes,4,rep,name=annotations,proto3" protobuf_key:"bytes,1" protobuf_val:"bytes,2"`
}

type deleteNodesRequest struct {
	message
	Nodes []*node `protobuf:"bytes,1,rep,name=nodes,proto3"`
	ID    string  `protobuf:"bytes,2,opt,name=id,proto3"`
}

type nodesResponse struct {
	message
	Instances []*instance `protobuf:"bytes,1,rep,name=instances,proto3"`
}

type instance struct {
	message
	ID     string          `protobuf:"bytes,1,opt,name=id,proto3"`
	Status *instanceStatus `protobuf:"bytes,2,opt,name=status,proto3"`
}

// The values of instanceState and instanceErrorClass that matter to us.
const (
	stateCreating, stateDeleting = 2, 3
	classOutOfResources          = 1
)

type instanceStatus struct {
	message
	State int32          `protobuf:"varint,1,opt,name=instanceState,proto3"`
	Error *instanceError `protobuf:"bytes,2,opt,name=errorInfo,proto3"`
}

type instanceError struct {
	message
	Code    string `protobuf:"bytes,1,opt,name=errorCode,proto3"`
	Message string `protobuf:"bytes,2,opt,name=errorMessage,proto3"`
	Class   int32  `protobuf:"varint,3,opt,name=instanceErrorClass,proto3"`
}

// templateResponse has a Node, in the same encoding in either field.
type templateResponse struct {
	message
	OldNode []byte `protobuf:"bytes,1,opt,name=nodeInfo,proto3"`
	Node    []byte `protobuf:"bytes,2,opt,name=nodeBytes,proto3"`
}

// seconds is protobuf's Duration and Timestamp, and Kubernetes' Time.
type seconds struct {
	message
	Seconds int64 `protobuf:"varint,1,opt,name=seconds,proto3"`
	Nanos   int32 `protobuf:"varint,2,opt,name=nanos,proto3"`
}

func secondsOf(d time.Duration) *seconds {
	return &seconds{Seconds: int64(d / time.Second), Nanos: int32(d % time.Second)}
}

// nanoseconds is Kubernetes' Duration.
type nanoseconds struct {
	message
	Duration int64 `protobuf:"varint,1,opt,name=duration,proto3"`
}

type options struct {
	message
	Threshold        float64      `protobuf:"fixed64,1,opt,name=scaleDownUtilizationThreshold,proto3"`
	GPUThreshold     float64      `protobuf:"fixed64,2,opt,name=scaleDownGpuUtilizationThreshold,proto3"`
	OldUnneeded      *nanoseconds `protobuf:"bytes,3,opt,name=scaleDownUnneededTime,proto3"`
	OldUnready       *nanoseconds `protobuf:"bytes,4,opt,name=scaleDownUnreadyTime,proto3"`
	OldProvision     *nanoseconds `protobuf:"bytes,5,opt,name=MaxNodeProvisionTime,proto3"`
	ZeroOrMax        bool         `protobuf:"varint,6,opt,name=zeroOrMaxNodeScaling,proto3"`
	IgnoreDaemonSets bool         `protobuf:"varint,7,opt,name=ignoreDaemonSetsUtilization,proto3"`
	Unneeded         *seconds     `protobuf:"bytes,8,opt,name=scaleDownUnneededDuration,proto3"`
	Unready          *seconds     `protobuf:"bytes,9,opt,name=scaleDownUnreadyDuration,proto3"`
	Provision        *seconds     `protobuf:"bytes,10,opt,name=MaxNodeProvisionDuration,proto3"`
}

type optionsRequest struct {
	message
	ID       string   `protobuf:"bytes,1,opt,name=id,proto3"`
	Defaults *options `protobuf:"bytes,2,opt,name=defaults,proto3"`
}

type optionsResponse struct {
	message
	Options *options `protobuf:"bytes,1,opt,name=nodeGroupAutoscalingOptions,proto3"`
}

type priceRequest struct {
	message
	Node     *node    `protobuf:"bytes,1,opt,name=node,proto3"`
	OldStart *seconds `protobuf:"bytes,2,opt,name=startTime,proto3"`
	OldEnd   *seconds `protobuf:"bytes,3,opt,name=endTime,proto3"`
	Start    *seconds `protobuf:"bytes,4,opt,name=startTimestamp,proto3"`
	End      *seconds `protobuf:"bytes,5,opt,name=endTimestamp,proto3"`
}

type priceResponse struct {
	message
	Price float64 `protobuf:"fixed64,1,opt,name=price,proto3"`
}
