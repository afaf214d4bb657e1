package devices

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// features are all on, since an API server drops the fields of those that it has off.
// They also choose the variant of the allocator that takes pools in order, which replay needs.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true,
	ConsumableCapacity: true,
}

// compiled keeps selectors from plan to plan. It changes no answer.
var compiled = sync.OnceValue(func() *cel.Cache { return cel.NewCache(2048, cel.Features{EnableConsumableCapacity: true}) })

// request is the claims that are allocated together for one pod.
type request struct {
	claims      []*claim
	expressions []string
	// leading has the selectors of each way to meet the first claim's first request.
	leading [][]string
	reads   *attributes
	// least is the fewest devices that it takes away from others.
	least   int
	answers map[question]*answer
	work    int
}

// question is all that an answer depends on, beside the request.
type question struct{ layout, usage int }

type answer struct {
	fits bool
	// failure is set if the allocator could not tell.
	failure string
	// usages are those of the node's pools afterwards.
	usages []*usage
	// nodes can use each claim afterwards. Nil is this node alone.
	nodes []selector.NodeMatcher
}

var (
	refused      = &answer{}
	nothingAsked = &answer{fits: true}
	tooCostly    = &answer{failure: "the pod's device claims take too long to evaluate"}
)

// allocator asks Kubernetes' allocator each question once.
type allocator struct {
	classes    classLister
	usages     *usages
	layouts    layouts
	selections selections
	requests   map[string]*request
	work       int
}

func newAllocator(c *state.Cluster, all *usages) *allocator {
	return &allocator{classes: classLister{c}, usages: all, layouts: newLayouts(), selections: newSelections(),
		requests: map[string]*request{}}
}

func (a *allocator) request(claims []*claim) *request {
	key := ""
	for _, c := range claims {
		key += c.key
	}
	if known := a.requests[key]; known != nil {
		return known
	}
	r := &request{claims: claims, answers: map[question]*answer{}}
	var constrained []resourcev1.FullyQualifiedName
	for _, c := range claims {
		for _, one := range c.Spec.Devices.Requests {
			r.least += leastOf(one)
			for _, option := range optionsOf(one) {
				r.expressions = append(r.expressions, a.classes.expressionsOf(option)...)
			}
		}
		for _, constraint := range c.Spec.Devices.Constraints {
			constrained = append(constrained, ptr.Deref(cmp.Or(constraint.MatchAttribute, constraint.DistinctAttribute), ""))
		}
	}
	if len(claims) > 0 && len(claims[0].Spec.Devices.Requests) > 0 {
		for _, option := range optionsOf(claims[0].Spec.Devices.Requests[0]) {
			r.leading = append(r.leading, a.classes.expressionsOf(option))
		}
	}
	r.reads, a.requests[key] = a.layouts.readBy(r.expressions, constrained), r
	return r
}

func leastOf(r resourcev1.DeviceRequest) int {
	least := resourcev1.AllocationResultsMaxSize
	for _, option := range optionsOf(r) {
		if ptr.Deref(option.AdminAccess, false) {
			return 0
		}
		least = int(min(int64(least), max(option.Count, 1)))
	}
	return least
}

func (a *allocator) ask(r *request, n *Node) *answer {
	switch {
	case len(r.claims) == 0:
		return nothingAsked
	case r.work > workPerRequest && a.work > workPerPlan:
		// It then fits nowhere, not even where it did: else nodes would be bought beside those that were not asked.
		return tooCostly
	}
	q := question{a.layouts.number(n.view, r.reads), a.usages.number(n.inUse)}
	known := r.answers[q]
	if known == nil {
		known = a.allocate(r, n, q.layout)
		r.answers[q] = known
	}
	return known
}

// repeats returns how often a request can be met on a node, up to most.
func (a *allocator) repeats(r *request, n *Node, most int) (count int) {
	if len(r.claims) == 0 {
		return most
	}
	for ; count < most; count++ {
		given := a.ask(r, n)
		if !given.fits {
			break
		}
		defer n.use(n.use(given.usages))
	}
	return count
}

func (a *allocator) allocate(r *request, n *Node, layout int) *answer {
	if r.least > n.free() && !n.divisible() {
		return refused
	}
	if hopeless := a.selectsNothing(r, n, layout); hopeless {
		return refused
	}
	allocated := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	var all []*resourcev1.ResourceSlice
	for i := range n.pools {
		all = append(all, n.slicesOf(i, r.reads)...)
		n.inUse[i].addTo(&allocated, n.idOf(i))
	}
	var claims []*resourcev1.ResourceClaim
	for _, c := range r.claims {
		claims = append(claims, c.ResourceClaim)
	}
	steps := newStepLimit()
	var results []resourcev1.AllocationResult
	kubernetes, err := structured.NewAllocator(steps, features, allocated, a.classes, all, compiled())
	if err == nil {
		results, err = kubernetes.Allocate(steps, n.node, claims)
	}
	work := workOf(r.expressions, all, steps)
	r.work, a.work = r.work+work, a.work+work
	switch {
	case errors.Is(err, errTooManySteps):
		return &answer{failure: fmt.Sprintf("no allocation of the pod's device claims was found in %d steps", mostSteps)}
	case err != nil:
		return &answer{failure: fmt.Sprintf("%.400s", err)}
	case results == nil:
		return refused
	}
	return a.answerOf(results, n)
}

func (a *allocator) answerOf(results []resourcev1.AllocationResult, n *Node) *answer {
	given := &answer{fits: true}
	var chosen []resourcev1.DeviceRequestAllocationResult
	for _, result := range results {
		chosen, given.nodes = append(chosen, result.Devices.Results...), append(given.nodes, matcherOf(result.NodeSelector))
	}
	taken := Held(chosen)
	for i := range n.pools {
		held := slices.Clone(n.inUse[i].held)
		for _, d := range taken {
			if n.idOf(i) == (poolID{d.Driver, d.Pool}) {
				held = append(held, d)
			}
		}
		given.usages = append(given.usages, a.usages.of(held))
	}
	return given
}

// matcherOf returns nil for an allocation that names its node.
func matcherOf(nodes *corev1.NodeSelector) selector.NodeMatcher {
	if nodes == nil {
		return selector.Nodes(nil, nil)
	}
	if slices.ContainsFunc(nodes.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool { return len(t.MatchFields) > 0 }) {
		return nil
	}
	parsed := nodeaffinity.NewLazyErrorNodeSelector(nodes)
	return func(_ string, labels map[string]string) bool {
		node := &corev1.Node{}
		node.Labels = labels
		matches, _ := parsed.Match(node) // the allocator has parsed it already
		return matches
	}
}

// classLister gives the allocator the cluster's DeviceClasses.
type classLister struct{ cluster *state.Cluster }

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	known := l.cluster.DeviceClasses[name]
	if known == nil {
		return nil, errors.New("it does not exist")
	}
	class := &resourcev1.DeviceClass{}
	class.Name = name
	for _, expression := range known.Selectors {
		class.Spec.Selectors = append(class.Spec.Selectors,
			resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return class, nil
}

func (l classLister) List() (classes []*resourcev1.DeviceClass, _ error) {
	for _, name := range slices.Sorted(maps.Keys(l.cluster.DeviceClasses)) {
		class, _ := l.Get(name) // it exists
		classes = append(classes, class)
	}
	return classes, nil
}

// expressionsOf takes a request whose class exists.
func (l classLister) expressionsOf(r resourcev1.ExactDeviceRequest) []string {
	all := slices.Clone(l.cluster.DeviceClasses[r.DeviceClassName].Selectors)
	for _, s := range r.Selectors {
		if s.CEL != nil {
			all = append(all, s.CEL.Expression)
		}
	}
	return all
}
