// Package providertest plays AKS, GKE, AWS and an externalgrpc server on loopback, as their SDKs and references describe them.
package providertest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	// pageSize is small, so that every list has several pages.
	pageSize = 2
	// operationTime is how long machines take to boot, or to go.
	operationTime = 300 * time.Millisecond
)

// Group is one zone of a pool. AKS has a pool for each, and GKE joins those of one Pool.
type Group struct {
	Pool, Zone string // Zone is a, b or c
	Tags       map[string]string
	// Size is the number of machines at the start, and later the size that was last asked for.
	Size             int
	Spot, Autoscaled bool
	// Taint is one of an AKS pool, as key=value:Effect.
	Taint string
	// Reservation is the one that the pool targets.
	Reservation string
	// Fault is the code with which new machines fail. With Vanish, AKS keeps none of them.
	Fault  string
	Vanish bool

	// Created says that it was made through the API, with the fields that follow. Its name is then Pool.
	Created     bool
	MachineType string
	Labels      map[string]string
	Taints      []string // as key=value:Effect
	Pods        int
	// Inherited is its subnet on AKS, and its service account on GKE.
	Inherited string

	// SelfManaged to Updates are about AWS, where Zone may have several letters.
	SelfManaged bool
	Cluster     string
	Max         int
	// Settings is more of the Auto Scaling group's XML.
	Settings string
	// Stock is how many machines come up in spite of a Fault, which with FaultyZone is in that zone alone.
	Stock      int
	FaultyZone string
	// Updates counts the later versions of its launch template.
	Updates  int
	Updating bool

	Machines []Machine
	// Missing is the part of its size that has no machines, since the attempt at FailedAt.
	Missing  int
	FailedAt time.Time
	// Bought and Writes count the machines made and the writes accepted, and Undrained those that the cloud chose to end.
	Bought, Writes, Undrained int

	operation, failure string
	// unfinished says that its creation has failed.
	unfinished bool
	busyUntil  time.Time
}

// Name is unique among the groups.
func (g *Group) Name() string {
	if g.Created {
		return g.Pool
	}
	return g.Pool + g.Zone
}

// ownLabels are those that the pool gives its nodes.
func (g *Group) ownLabels() map[string]string {
	if g.Created {
		return labels.Merge(g.Labels, nil)
	}
	return map[string]string{"pool": g.Pool, "team": "shop"}
}

// Machine is a virtual machine, or an attempt at one.
type Machine struct {
	Name              string
	Serial            int
	Running, Deleting bool
	Fault, Zone       string
	since             time.Time
}

// Staying returns the names of the machines that are not being deleted.
func (g *Group) Staying() (names []string) {
	for _, m := range g.Machines {
		if !m.Deleting {
			names = append(names, m.Name)
		}
	}
	return names
}

// World is the truth behind one cloud's API.
type World struct {
	Gate
	cloud cloud
	// Creations counts the pools made. While PricesDown, the price list refuses.
	Creations     atomic.Int64
	PricesDown    atomic.Bool
	creationFault atomic.Pointer[CreationFault]

	mu     sync.Mutex
	groups []*Group
	// frozen is what reads show until thaw.
	frozen []*Group
	thaw   time.Time
}

// cloud is how one cloud names things.
type cloud interface {
	groupID(*Group) string
	machineName(g *Group, serial int) string
	providerID(*Group, Machine) string
	labels(*Group) map[string]string
}

func (w *World) start(c cloud, groups []Group) {
	w.cloud = c
	for _, g := range groups {
		for range g.Size {
			g.Machines = append(g.Machines, Machine{Name: c.machineName(&g, len(g.Machines)), Serial: len(g.Machines), Running: true})
		}
		g.Bought = g.Size
		w.groups = append(w.groups, &g)
	}
}

// GroupID is the ID that a provider should give the group.
func (w *World) GroupID(name string) string { return w.cloud.groupID(new(w.Group(name))) }

// Groups returns a copy of the truth.
func (w *World) Groups() []*Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.copy()
}

// Group returns a copy of one group.
func (w *World) Group(name string) Group { return *find(w.Groups(), name) }

// Edit changes a group behind the provider's back, and says whether it exists.
func (w *World) Edit(name string, edit func(*Group)) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance()
	g := find(w.groups, name)
	if g != nil {
		edit(g)
	}
	return g != nil
}

// Resize sets a group's size, as its owner might.
func (w *World) Resize(name string, size int) { w.Edit(name, func(g *Group) { w.resize(g, size) }) }

// Lag makes reads show the present for a while.
func (w *World) Lag(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen, w.thaw = w.copy(), time.Now().Add(d)
}

// shown is what a read sees.
func (w *World) shown() []*Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.thaw) {
		return w.frozen
	}
	return w.copy()
}

func (w *World) copy() []*Group {
	w.advance()
	var all []*Group
	for _, g := range w.groups {
		all = append(all, new(*g))
		all[len(all)-1].Machines = slices.Clone(g.Machines)
	}
	return all
}

func (w *World) advance() {
	w.groups = slices.DeleteFunc(w.groups, (*Group).gone)
	for _, g := range w.groups {
		due := func(m Machine) bool { return time.Since(m.since) > operationTime }
		g.Machines = slices.DeleteFunc(g.Machines, func(m Machine) bool { return m.Deleting && due(m) })
		for i, m := range g.Machines {
			g.Machines[i].Running = m.Fault == "" && (m.Running || due(m))
		}
		if g.operation != "" && time.Now().After(g.busyUntil) {
			if g.operation == deleting {
				g.Size = len(g.Staying())
			}
			g.operation = ""
		}
	}
}

const scaling, deleting = "Scaling", "DeletingMachines"

func (g *Group) begin(operation string) {
	g.operation, g.failure, g.busyUntil = operation, "", time.Now().Add(operationTime)
	g.Writes++
}

// resize deletes the newest machines if it must, drained or not.
func (w *World) resize(g *Group, size int) {
	staying := g.Staying()
	if size < len(staying) {
		g.delete(staying[size:])
		return
	}
	var names []string
	for i := range size - len(staying) {
		names = append(names, w.cloud.machineName(g, g.Bought+i))
	}
	g.create(names)
}

func (g *Group) create(names []string) {
	g.begin(scaling)
	g.Size, g.failure = len(g.Staying())+len(names), g.Fault
	if g.Fault != "" && g.Vanish {
		return
	}
	for _, name := range names {
		g.Machines = append(g.Machines, Machine{Name: name, Serial: g.Bought, Fault: g.Fault, since: time.Now()})
		g.Bought++
	}
}

func (g *Group) delete(names []string) {
	g.begin(deleting)
	for i, m := range g.Machines {
		if slices.Contains(names, m.Name) && !m.Deleting {
			g.Machines[i].Deleting, g.Machines[i].since = true, time.Now()
		}
	}
}

// find returns nil if there is no such group.
func find(groups []*Group, name string) *Group {
	if at := slices.IndexFunc(groups, func(g *Group) bool { return g.Name() == name }); at >= 0 {
		return groups[at]
	}
	return nil
}

// pages always has one.
func pages[T any](items []T) [][]T {
	if len(items) == 0 {
		return [][]T{nil}
	}
	return slices.Collect(slices.Chunk(items, pageSize))
}
