package ahead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Both times are Cluster Autoscaler's.
const (
	bookingTime     = 10 * time.Minute
	requestLifetime = 7 * 24 * time.Hour
)

// request is a ProvisioningRequest that has not ended, as one plan sees it.
type request struct {
	asker
	spec     *events.ProvisioningRequest
	progress state.RequestProgress
	// consumers are its pending pods. Its demands stand for them, and for those that do not exist yet.
	consumers []*state.Pod
	served    bool
	// templateFault is why the pods of a booked request are no longer known, if that is so.
	templateFault string
	// confinement is that of its pods' PodGroup. If it has one, domain is where they go in this plan.
	confinement
	domain *domain
}

func (q *request) booked() bool { return q.progress.Provisioned != 0 }
func (q *request) underway() bool {
	return q.booked() || len(q.progress.Places)+len(q.progress.Ordered) > 0
}

// gatherRequests puts the bookings first, and then the oldest.
func gatherRequests(g *gathering) (all []*request) {
	c, consumers := g.State.Cluster, map[string][]*state.Pod{}
	if !c.Settings.Ahead.Requests {
		return nil
	}
	for _, pod := range list.Keep(g.Apart, c.Consumes) {
		consumers[pod.Request] = append(consumers[pod.Request], pod)
	}
	for name, spec := range c.ProvisioningRequests {
		if spec.Ended == "" && spec.Instance == c.Settings.Ahead.Instance {
			all = append(all, newRequest(spec, g.State.Memory.Requests[name], consumers[name]))
			delete(consumers, name)
		}
	}
	slices.SortFunc(all, func(a, b *request) int {
		older := cmp.Or(cmp.Compare(a.spec.Created, b.spec.Created), strings.Compare(a.object, b.object))
		return cmp.Or(list.TrueFirst(a.booked(), b.booked()), older)
	})
	for _, q := range all {
		q.size(g)
	}
	for _, name := range slices.Sorted(maps.Keys(consumers)) {
		fate := "does not exist, or is left to another autoscaler"
		if spec := c.ProvisioningRequests[name]; spec != nil && spec.Ended != "" {
			fate = "has ended (" + spec.Ended + ")"
		}
		g.result.leaveWaiting(consumers[name], reason.Because(reason.Request, "its ProvisioningRequest %s %s", name, fate))
	}
	return all
}

func newRequest(spec *events.ProvisioningRequest, earlier state.RequestProgress, consumers []*state.Pod) *request {
	q := &request{asker: asker{object: "ProvisioningRequest/" + spec.Name}, spec: spec, consumers: consumers}
	if earlier.UID == spec.UID {
		q.progress = earlier
	}
	q.progress.UID, q.progress.Provisioned = spec.UID, cmp.Or(q.progress.Provisioned, spec.Provisioned)
	q.progress.Ordered, q.progress.Avoided = q.progress.Ordered.Clone(), q.progress.Avoided.Clone()
	q.status = events.RoomStatus{Name: spec.Name, UID: spec.UID}
	return q
}

// size gives a request the pods that still need room, unless it is over.
func (q *request) size(g *gathering) {
	expiry := q.spec.Created.Add(requestLifetime)
	switch {
	case q.spec.Fault != "" || q.progress.Failure != "":
		q.fail(cmp.Or(q.spec.Fault, q.progress.Failure))
	case q.booked() && g.Now >= q.progress.Provisioned.Add(bookingTime):
		q.status.State, q.status.Message = events.RoomExpired, fmt.Sprintf("its booking of %s has ended", bookingTime)
	case !q.booked() && q.spec.Created != 0 && g.Now >= expiry:
		q.fail("it found no room in 7 days")
	case q.progress.Consumed:
	default:
		g.result.Timers.Add(expiry)
		switch fault := q.imagine(g); {
		case fault == "":
		case q.booked():
			q.holdForConsumers(g, fault)
		default:
			g.refuse(&q.asker, fault)
		}
	}
}

func (q *request) holdForConsumers(g *gathering, fault string) {
	q.templateFault, q.status.Pods, q.demands = fault, len(q.consumers), demand.Of(g.world, q.consumers, demand.Imagined)
	g.result.Problems = append(g.result.Problems, events.Problem{Object: q.object, Message: fault})
}

// pickDomain confines a request whose pods must share a topology domain to the best one.
func (q *request) pickDomain(r *room) {
	if q.key == "" || q.status.State != "" {
		return
	}
	search := domainSearch{
		room: r, confinement: q.confinement, demands: q.demands, hosts: q.hosts(r), avoided: q.progress.Avoided, earlier: q.progress.Places,
	}
	best := search.tryEach(false)
	if best.placed < q.status.Pods && !q.spec.CheckOnly {
		if lost := q.leaveFailedGroups(r); lost {
			search.hosts = q.hosts(r)
			best = search.tryEach(false)
		}
		best = search.orBuying(best)
	}
	q.domain = cmp.Or(best.domain, &domain{})
	if best.placed < q.status.Pods && q.key == corev1.LabelHostname {
		q.domain.offerings = nil // several new nodes would hold the pods, but are several hosts
	}
}

func (q *request) fail(why string) { q.status.State, q.status.Message = events.RoomFailed, why }

// imagine leaves out a pod for each consumer that has a node, so that the two count once.
func (q *request) imagine(g *gathering) (fault string) {
	var pods []*state.Pod
	var counts []int
	for _, set := range q.spec.PodSets {
		template := g.State.PodTemplates[set.Template]
		if template == nil {
			return g.whyNoTemplate(set.Template)
		}
		pods, counts = append(pods, g.podFrom(template, q.object)), append(counts, set.Count)
		if group := g.State.PodGroups[template.Group]; group != nil && group.TopologyKey != "" {
			q.confinement = confinementOf(g.Inventory, group, g.pods.boundMembers(template.Group))
		}
	}
	for _, consumer := range slices.SortedFunc(slices.Values(g.pods.boundConsumers(q.spec.Name)), demand.ByName) {
		counts[setOf(consumer, pods, counts)]--
	}
	for _, count := range counts {
		q.status.Pods += max(count, 0)
	}
	if fault := g.take(q.status.Pods); fault != "" {
		return fault
	}
	for i, count := range counts {
		q.demands = append(q.demands, g.demandFor(pods[i], max(count, 0))...)
	}
	slices.SortStableFunc(q.demands, hardestFirst)
	q.progress.Consumed = q.booked() && q.status.Pods == 0
	return ""
}

// setOf picks, of the pod sets that have pods left, the one nearest to a consumer in size. Admission may have added to it.
func setOf(consumer *state.Pod, sets []*state.Pod, left []int) (best int) {
	distance := func(i int) int64 {
		difference := demand.WeightOf(consumer) - demand.WeightOf(sets[i])
		return max(difference, -difference)
	}
	for i := range sets {
		if left[i] > 0 && (left[best] <= 0 || distance(i) < distance(best)) {
			best = i
		}
	}
	return best
}

func (p *Provided) leaveWaiting(pods []*state.Pod, why events.Reason) {
	for _, pod := range pods {
		p.Unplaced = append(p.Unplaced, demand.Skipped{Pod: pod, Why: why})
	}
}

// reportConsumers gives the pending ones the fate of their request.
func (q *request) reportConsumers(result *Provided) {
	switch s := q.status; {
	case s.Pods == 0 || s.Ready+s.Coming < s.Pods:
		result.leaveWaiting(q.consumers,
			reason.Because(reason.Request, "it gets a node only through ProvisioningRequest %s: %s", s.Name, s.Message))
	case s.Coming > 0:
		for _, pod := range q.consumers {
			result.Awaiting = append(result.Awaiting, fit.ClassedPod{Pod: pod})
		}
	}
}

// mostToTell puts first the requests whose owners wait for the answer that this plan has, since an event keeps only so many.
func mostToTell(a, b *request) int {
	told := func(q *request) bool { return q.status.State == events.RoomReady && q.spec.Provisioned != 0 }
	open := func(q *request) bool {
		return slices.Contains([]events.RoomState{events.RoomComing, events.RoomMissing, events.RoomInvalid}, q.status.State)
	}
	return cmp.Or(list.TrueFirst(told(b), told(a)), list.TrueFirst(open(b), open(a)))
}
