package events

import "slices"

// Pod is a pod that has not finished. What the scheduler looks at is in its Shape.
type Pod struct {
	Name  string `json:"name"`
	UID   string `json:"uid,omitempty"`
	Shape string `json:"shape"`
	Owner string `json:"owner,omitempty"` // its controller
	// OwnerGroup is the API group of a controller that is not one of Kubernetes' own.
	OwnerGroup string `json:"ownerGroup,omitempty"`
	Node       string `json:"node,omitempty"`
	Created    Time   `json:"created,omitempty"`
	// Claims names its PersistentVolumeClaims, those of ephemeral volumes included.
	Claims []string `json:"claims,omitempty"`
	// EphemeralClaims are those of Claims that end with the pod.
	EphemeralClaims *[]string `json:"ephemeralClaims,omitempty"`
	// Request names the ProvisioningRequest that it consumes, and Group its PodGroup.
	Request string `json:"request,omitempty"`
	Group   string `json:"group,omitempty"`
	// GoneBy is set once the pod is deleted: the end of its grace period.
	GoneBy Time `json:"goneBy,omitempty"`

	// The next three are set only while the pod has no node.
	Refusal       string `json:"refusal,omitempty"` // the scheduler's message
	NominatedNode string `json:"nominatedNode,omitempty"`
	NotBefore     Time   `json:"notBefore,omitempty"` // the end of its own scale-up delay

	// SafeToEvict is the annotation of that name: "true", "false" or "on-completion".
	SafeToEvict string `json:"safeToEvict,omitempty"`
	// DoNotDisruptUntil is set if the protection of DoNotDisrupt ends.
	DoNotDisruptUntil Time `json:"doNotDisruptUntil,omitempty"`
	// LocalVolumes names the volumes that hold data on the node and are not marked safe to lose.
	LocalVolumes []string `json:"localVolumes,omitempty"`

	// The small fields stand together, where they need no padding.

	// IndexFailures counts the earlier failures of its index in a Job.
	IndexFailures int32 `json:"indexFailures,omitempty"`
	// The next three are set only while the pod has no node.
	Refused bool `json:"refused,omitempty"` // the scheduler found no node
	Gated   bool `json:"gated,omitempty"`
	Steered bool `json:"steered,omitempty"` // the nomination is evenkeel's
	// Unstarted says that a bound pod's phase is still Pending, and Unready that a running pod is not Ready.
	Unstarted bool `json:"unstarted,omitempty"`
	Unready   bool `json:"unready,omitempty"`
	// Superseded says that Owner has let go of the pod, and started its successor.
	Superseded bool `json:"superseded,omitempty"`
	// SizedByAdmission says that its successor will have its requests, whatever its controller's template says.
	SizedByAdmission bool `json:"sizedByAdmission,omitempty"`
	Daemon           bool `json:"daemon,omitempty"` // of a DaemonSet, or annotated as such
	Mirror           bool `json:"mirror,omitempty"`
	DoNotDisrupt     bool `json:"doNotDisrupt,omitempty"`
	// TooLarge says that the log has only part of the pod and of its shape.
	TooLarge bool `json:"tooLarge,omitempty"`
}

// IsEphemeral says whether a claim is one of EphemeralClaims. Those are behind a pointer because few pods have any.
func (p *Pod) IsEphemeral(claim string) bool {
	return p.EphemeralClaims != nil && slices.Contains(*p.EphemeralClaims, claim)
}

// Shape is what pods that the scheduler cannot tell apart have in common.
type Shape struct {
	// ID is a hash of the other fields.
	ID string `json:"id"`
	// Rules is a hash of the other fields but Labels.
	Rules     string            `json:"rules"`
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Requests is the whole pod's, as the scheduler adds it up, without "pods".
	Requests      Resources         `json:"requests,omitempty"`
	Priority      *int32            `json:"priority,omitempty"`
	NeverPreempts bool              `json:"neverPreempts,omitempty"`
	NodeSelector  map[string]string `json:"nodeSelector,omitempty"`
	// NodeAffinity is required: if there are terms, one must match.
	NodeAffinity []NodeTerm   `json:"nodeAffinity,omitempty"`
	Preferences  []Preference `json:"preferences,omitempty"`
	Tolerations  []Toleration `json:"tolerations,omitempty"`
	HostPorts    []HostPort   `json:"hostPorts,omitempty"`
	// Spread, Affinity and AntiAffinity hold hard rules only.
	Spread       []Spread  `json:"spread,omitempty"`
	Affinity     []PodTerm `json:"affinity,omitempty"`
	AntiAffinity []PodTerm `json:"antiAffinity,omitempty"`
	// Scheduler is empty for the default scheduler.
	Scheduler string `json:"scheduler,omitempty"`
	// DeviceClaims names the pod's dynamic resource claims, as its spec does.
	DeviceClaims []string `json:"deviceClaims,omitempty"`
	// DeviceSources says where each comes from. Release 0.1.0 wrote none.
	DeviceSources []DeviceSource `json:"deviceSources,omitempty"`
}

// Requirement tests one label with a Kubernetes operator: In, NotIn, Exists,
// DoesNotExist and, for nodes, Gt and Lt.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// Selector matches labels that meet all its requirements. A nil Selector matches nothing.
type Selector struct {
	Requirements []Requirement `json:"requirements,omitempty"`
}

// NodeTerm matches nodes that meet all its requirements. An empty one matches nothing.
type NodeTerm struct {
	Labels []Requirement `json:"labels,omitempty"`
	Fields []Requirement `json:"fields,omitempty"`
}

// Preference is a term of preferred node affinity.
type Preference struct {
	Weight int      `json:"weight"`
	Term   NodeTerm `json:"term"`
}

// Toleration is Kubernetes' toleration, without its time limit.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// HostPort is a port that a pod holds on its node. An empty IP means every address.
type HostPort struct {
	IP       string `json:"ip,omitempty"`
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
}

// Spread is a DoNotSchedule topology spread constraint.
type Spread struct {
	TopologyKey string `json:"topologyKey"`
	MaxSkew     int    `json:"maxSkew"`
	MinDomains  int    `json:"minDomains,omitempty"`
	// Selector has matchLabelKeys merged in.
	Selector       *Selector `json:"selector,omitempty"`
	IgnoreAffinity bool      `json:"ignoreAffinity,omitempty"` // nodeAffinityPolicy: Ignore
	HonorTaints    bool      `json:"honorTaints,omitempty"`    // nodeTaintsPolicy: Honor
}

// PodTerm is a required pod affinity or anti-affinity term.
type PodTerm struct {
	TopologyKey string `json:"topologyKey"`
	// Selector has matchLabelKeys and mismatchLabelKeys merged in.
	Selector *Selector `json:"selector,omitempty"`
	// Namespaces holds the pod's own namespace if the term names and selects none.
	Namespaces        []string  `json:"namespaces,omitempty"`
	NamespaceSelector *Selector `json:"namespaceSelector,omitempty"`
}
