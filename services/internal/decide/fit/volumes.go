package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// storage holds what is looked up once for all claims; each map is nil until needed.
type storage struct {
	freeVolumes map[string][]*events.Volume // by storage class
	waiting     map[string]int              // unbound pods, by claim
}

// volumeNeeds is what a pod's claims ask of a node.
type volumeNeeds struct {
	key      string
	unusable string
	places   []place
	drivers  []string // one for each volume to attach
	shared   []sharedClaim
}

// place is where one claim can be served.
type place struct {
	terms   []events.NodeTerm
	accepts selector.NodeMatcher // compiled with the class, if there are terms
	// fault says what a refused node lacks, where terms cannot.
	fault string
}

type sharedClaim struct{ name, driver string }

func (w *World) volumeNeeds(p *state.Pod) volumeNeeds {
	var v volumeNeeds
	claims := p.Claims
	if len(claims) > 1 {
		claims = slices.Compact(slices.Sorted(slices.Values(claims)))
	}
	for _, name := range claims {
		claim := w.claimFor(p, name)
		terms, fault := w.whereServed(p, claim)
		if fault != "" {
			unusable := "volume claim " + name + " " + fault
			return volumeNeeds{key: unusable, unusable: unusable}
		}
		if len(terms) > 0 {
			v.places = append(v.places, place{terms: terms})
			v.key += selector.TermsKey(terms)
		}
		if driver := w.driverOf(claim); driver != "" {
			v.drivers = append(v.drivers, driver)
			v.key += "+" + driver
			if w.users(name) > 1 {
				v.shared = append(v.shared, sharedClaim{name, driver})
				v.key += "=" + name
			}
		}
	}
	if enough, key := w.enoughVolumes(p); key != "" {
		v.places, v.key = append(v.places, enough), v.key+key
	}
	return v
}

// claimFor returns the claim that a pod needs on its next node. An ephemeral volume ends with a running pod,
// and its successor's is made where the scheduler puts that, if the storage class waits for it.
func (w *World) claimFor(p *state.Pod, name string) *events.VolumeClaim {
	claim := w.cluster.VolumeClaims[name]
	if claim == nil || p.Node == "" || !slices.Contains(p.EphemeralClaims, name) {
		return claim
	}
	if class := w.cluster.StorageClasses[claim.Class]; class == nil || !class.WaitsForPod || class.Driver == "" {
		return claim
	}
	fresh := *claim
	fresh.Volume, fresh.SelectedNode = "", ""
	return &fresh
}

// whereServed returns the nodes that can serve a claim (no terms: all), or why none can.
func (w *World) whereServed(p *state.Pod, claim *events.VolumeClaim) (terms []events.NodeTerm, fault string) {
	switch {
	case claim == nil:
		return nil, "does not exist"
	case claim.Deleting:
		return nil, "is being deleted"
	}
	if slices.Contains(claim.AccessModes, string(corev1.ReadWriteOncePod)) {
		isThePod := func(user *state.Pod) bool { return user.Name == p.Name }
		if users := w.cluster.ClaimUsers[claim.Name]; len(users) > 0 && !slices.ContainsFunc(users, isThePod) {
			return nil, "is ReadWriteOncePod, and another pod uses it"
		}
	}
	if claim.Volume != "" {
		if volume := w.cluster.Volumes[claim.Volume]; volume != nil {
			return volume.NodeAffinity, ""
		}
		return nil, "is bound to volume " + claim.Volume + ", which does not exist"
	}
	class := w.cluster.StorageClasses[claim.Class]
	if class == nil || !class.WaitsForPod {
		return nil, "is unbound, and its storage class does not wait for a pod: no node can help"
	}
	return w.whereBindable(claim, class)
}

func (w *World) driverOf(claim *events.VolumeClaim) string {
	if claim == nil {
		return ""
	}
	if volume := w.cluster.Volumes[claim.Volume]; volume != nil {
		return volume.Driver
	}
	if class := w.cluster.StorageClasses[claim.Class]; class != nil {
		return class.Driver
	}
	return ""
}

// users counts the pods, bound or not, that have a claim.
func (w *World) users(claim string) int {
	if w.waiting == nil {
		w.waiting = map[string]int{}
		for _, pods := range w.cluster.Unbound {
			for _, p := range pods {
				for _, name := range p.Claims {
					w.waiting[name]++
				}
			}
		}
	}
	return len(w.cluster.ClaimUsers[claim]) + w.waiting[claim]
}

// attached counts the volumes of one driver that a node's own pods use.
func (w *World) attached(n *Node, driver string) int {
	claims := map[string]bool{}
	for _, p := range n.load.Pods {
		for _, name := range p.Claims {
			if w.driverOf(w.cluster.VolumeClaims[name]) == driver {
				claims[name] = true
			}
		}
	}
	return len(claims)
}

func (w *World) mounts(n *Node, claim string) bool {
	for _, p := range w.cluster.ClaimUsers[claim] {
		if p.Node == n.Name {
			return true
		}
	}
	return slices.ContainsFunc(n.placed, func(g ClassedPod) bool { return slices.Contains(g.Pod.Claims, claim) })
}
