package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

// volumeBinder works out what pods' volume claims ask of a node. Each map is nil until needed.
type volumeBinder struct {
	cluster     *state.Cluster
	capacities  map[string]*storage.Class   // by storage class
	freeVolumes map[string][]*events.Volume // by storage class
	waiting     map[string]int              // unbound pods, by claim
	// imagined are the claims of pods that do not exist.
	imagined map[string]*events.VolumeClaim
	// termKeys is by the first of a list of terms, which the state shares among volumes.
	termKeys map[*events.NodeTerm]string
}

// volumeNeeds is what a pod's claims ask of a node.
type volumeNeeds struct {
	key        string
	unusable   string
	topologies []volumeTopology
	drivers    []string // one for each volume to attach
	shared     []sharedClaim
	unbound    unboundClaims
	// disks is, by storage class, what the pod takes of a node's own disk.
	disks map[string]int64
}

// volumeTopology is where one claim can be served.
type volumeTopology struct {
	terms   []events.NodeTerm
	accepts selector.NodeMatcher // compiled with the class
}

type sharedClaim struct{ name, driver string }

// ImagineClaim makes a claim known of which each pod that names it will get a copy of its own.
func (w *World) ImagineClaim(claim *events.VolumeClaim) {
	if w.volumes.imagined == nil {
		w.volumes.imagined = map[string]*events.VolumeClaim{}
	}
	w.volumes.imagined[claim.Name] = claim
}

func (b *volumeBinder) needs(p *state.Pod) volumeNeeds {
	var v volumeNeeds
	claims := p.Claims
	if len(claims) > 1 {
		claims = slices.Compact(slices.Sorted(slices.Values(claims)))
	}
	for _, name := range claims {
		claim := b.claimFor(p, name)
		terms, fault := b.whereServed(p, claim)
		if fault != "" {
			unusable := "volume claim " + name + " " + fault
			return volumeNeeds{key: unusable, unusable: unusable}
		}
		if len(terms) > 0 {
			v.topologies = append(v.topologies, volumeTopology{terms: terms})
			v.key += b.keyOf(terms)
		}
		if driver := b.driverOf(claim); driver != "" {
			v.drivers = append(v.drivers, driver)
			v.key += "+" + driver
			if b.users(name) > 1 {
				v.shared = append(v.shared, sharedClaim{name, driver})
				v.key += "=" + name
			}
		}
	}
	if v.unbound = b.unboundClaims(p, claims); len(v.unbound) > 0 {
		v.key, v.disks = v.key+v.unbound.key(), b.disksFor(v.unbound)
	}
	return v
}

func (b *volumeBinder) keyOf(terms []events.NodeTerm) string {
	if b.termKeys == nil {
		b.termKeys = map[*events.NodeTerm]string{}
	}
	if b.termKeys[&terms[0]] == "" {
		b.termKeys[&terms[0]] = selector.TermsKey(terms)
	}
	return b.termKeys[&terms[0]]
}

// disksFor keeps a plan from giving one disk away twice, which the scheduler finds out only when provisioning fails.
// The scheduler checks a pod's claims singly, so only its largest counts.
func (b *volumeBinder) disksFor(claims unboundClaims) map[string]int64 {
	const largest = 1 << 45 // so that sums cannot overflow
	disks := map[string]int64{}
	for _, u := range claims {
		if u.capacity != nil && len(u.free) == 0 && b.users(u.Name) <= 1 {
			disks[u.Class] = min(u.Bytes, largest)
		}
	}
	return disks
}

// claimFor returns the claim that a pod needs on its next node. An ephemeral volume ends with a running pod,
// and its successor's is made where the scheduler puts that, if the storage class waits for it.
func (b *volumeBinder) claimFor(p *state.Pod, name string) *events.VolumeClaim {
	claim := cmp.Or(b.cluster.VolumeClaims[name], b.imagined[name])
	if claim == nil || p.Node == "" || !p.IsEphemeral(name) {
		return claim
	}
	if class := b.cluster.StorageClasses[claim.Class]; class == nil || !class.WaitsForPod || class.Driver == "" {
		return claim
	}
	fresh := *claim
	fresh.Volume, fresh.SelectedNode = "", ""
	return &fresh
}

// whereServed returns the nodes that can serve a claim (no terms: all), or why none can.
func (b *volumeBinder) whereServed(p *state.Pod, claim *events.VolumeClaim) (terms []events.NodeTerm, fault string) {
	switch {
	case claim == nil:
		return nil, "does not exist"
	case claim.Deleting:
		return nil, "is being deleted"
	}
	if slices.Contains(claim.AccessModes, string(corev1.ReadWriteOncePod)) {
		isThePod := func(user *state.Pod) bool { return user.Name == p.Name }
		if users := b.cluster.ClaimUsers[claim.Name]; len(users) > 0 && !slices.ContainsFunc(users, isThePod) {
			return nil, "is ReadWriteOncePod, and another pod uses it"
		}
	}
	if claim.Volume != "" {
		if volume := b.cluster.Volumes[claim.Volume]; volume != nil {
			return volume.NodeAffinity, ""
		}
		return nil, "is bound to volume " + claim.Volume + ", which does not exist"
	}
	class := b.cluster.StorageClasses[claim.Class]
	if class == nil || !class.WaitsForPod {
		return nil, "is unbound, and its storage class does not wait for a pod: no node can help"
	}
	return b.whereBindable(claim, class)
}

func (b *volumeBinder) driverOf(claim *events.VolumeClaim) string {
	if claim == nil {
		return ""
	}
	if volume := b.cluster.Volumes[claim.Volume]; volume != nil {
		return volume.Driver
	}
	if class := b.cluster.StorageClasses[claim.Class]; class != nil {
		return class.Driver
	}
	return ""
}

// users counts the pods, bound or not, that have a claim.
func (b *volumeBinder) users(claim string) int {
	if b.waiting == nil {
		b.waiting = map[string]int{}
		for _, pods := range b.cluster.Unbound {
			for _, p := range pods {
				for _, name := range p.Claims {
					b.waiting[name]++
				}
			}
		}
	}
	return len(b.cluster.ClaimUsers[claim]) + b.waiting[claim]
}

// attached counts the volumes of one driver that a node's own pods use.
func (b *volumeBinder) attached(n *Node, driver string) int {
	claims := map[string]bool{}
	for _, p := range n.load.Pods {
		for _, name := range p.Claims {
			if b.driverOf(b.cluster.VolumeClaims[name]) == driver {
				claims[name] = true
			}
		}
	}
	return len(claims)
}

func (b *volumeBinder) mounts(n *Node, claim string) bool {
	for _, p := range b.cluster.ClaimUsers[claim] {
		if p.Node == n.Name {
			return true
		}
	}
	return slices.ContainsFunc(n.placed, func(g ClassedPod) bool { return slices.Contains(g.Pod.Claims, claim) })
}
