package providertest

import (
	"cmp"
	"slices"
	"time"
)

const creating, deletingPool = "Creating", "Deleting"

// Inherited is what every pool that a test starts with has for its image, network and identity.
const Inherited = "of-the-model"

// Size is a machine type that each cloud sells, at 0.04 an hour for a core and 0.005 for a GiB. Spot costs a quarter.
type Size struct {
	Azure, Google, AWS string
	Cores, GiB         int
}

// Sizes are the default one, a large one and a burstable one.
var Sizes = []Size{
	{vmSize, machineType, instanceType, 4, 16}, {"Standard_D16s_v5", "n2-standard-16", "m5.4xlarge", 16, 64},
	{"Standard_B2s", "e2-medium", "t3.medium", 2, 4},
}

func sizeNamed(name string) (Size, bool) {
	at := slices.IndexFunc(Sizes, func(s Size) bool { return s.Azure == name || s.Google == name || s.AWS == name })
	return Sizes[max(at, 0)], at >= 0
}

func (g *Group) size() Size {
	size, _ := sizeNamed(g.MachineType)
	return size
}

func (g *Group) inherited() string {
	if g.Created {
		return g.Inherited
	}
	return Inherited
}

func (g *Group) podLimit() int { return cmp.Or(g.Pods, 110) }

// CreationFault is how the creation of pools fails.
type CreationFault struct {
	Code string
	// Late says that the request is accepted, and leaves a pool that has failed.
	Late bool
}

// FailCreations makes every creation fail from now on, or none if the fault is nil.
func (w *World) FailCreations(fault *CreationFault) { w.creationFault.Store(fault) }

// Has says whether a group exists.
func (w *World) Has(name string) bool { return find(w.Groups(), name) != nil }

// add begins a creation. It returns false if the name is taken, and the code of a refusal.
func (w *World) add(g *Group) (added bool, refusal string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance()
	fault := cmp.Or(w.creationFault.Load(), &CreationFault{})
	if slices.ContainsFunc(w.groups, func(other *Group) bool { return other.Pool == g.Pool || other.Name() == g.Pool }) {
		return false, ""
	} else if fault.Code != "" && !fault.Late {
		return false, fault.Code
	}
	g.Created = true
	g.begin(creating)
	g.failure, g.unfinished, w.groups = fault.Code, fault.Code != "", append(w.groups, g)
	w.Creations.Add(1)
	return true, ""
}

// holdsMachines says whether the pool has its scale set or instance group.
func (g *Group) holdsMachines() bool { return g.operation != creating && !g.unfinished }

func (g *Group) gone() bool { return g.operation == deletingPool && time.Now().After(g.busyUntil) }

// busy says whether a pool is being created or deleted.
func (w *World) busy() bool {
	return slices.ContainsFunc(w.Groups(), func(g *Group) bool { return g.operation == creating || g.operation == deletingPool })
}
