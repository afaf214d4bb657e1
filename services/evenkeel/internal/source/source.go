// Package source reads a cluster once, from files or from its API server, for the commands that change nothing.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/pools"
)

// inventoryTimeout bounds the wait for a provider, which by itself retries for ever.
const inventoryTimeout = time.Minute

// Config says how to read a cluster.
type Config struct {
	Settings events.Settings
	// Namespace is where the ConfigMaps are.
	Namespace string
	// GroupLabels take the place of the provider.
	GroupLabels []string
	Progress    *report.Progress
}

// Cluster is what was read.
type Cluster struct {
	Snapshot *events.Changes
	// Objects, Read and Gaps are set for files, and Live for a running cluster.
	Objects []manifest.Object
	Read    *report.Read
	Gaps    []events.Problem
	Live    *rest.Config
}

// Files reads a dump, in which groupsIn finds the node groups.
func (c Config) Files(paths []string, stdin io.Reader, groupsIn func([]manifest.Object) (provider.Inventory, error)) (*Cluster, error) {
	c.Progress.Step("reading files")
	input, err := Manifests(paths, stdin)
	if err != nil {
		return nil, err
	}
	// Each step leaves much garbage, by whose size the heap would grow during the next.
	runtime.GC()
	defer runtime.GC()
	snapshot, gaps, err := kube.FromDump(input, c.Settings)
	if err == nil {
		err = c.addGroups(snapshot, func() (provider.Inventory, error) { return groupsIn(input.Objects) })
	}
	if err != nil {
		return nil, err
	}
	snapshot.Problems = append(snapshot.Problems, gaps...)
	return &Cluster{Snapshot: snapshot, Objects: input.Objects, Read: report.ReadOf(snapshot), Gaps: gaps}, nil
}

// Manifests reads files, and fails if there are some but they hold no object.
func Manifests(paths []string, stdin io.Reader) (manifest.Input, error) {
	input, err := manifest.ReadInput(paths, stdin)
	if err == nil && len(input.Objects) == 0 && len(paths) > 0 {
		err = fmt.Errorf("no Kubernetes object in %s: %s", strings.Join(paths, ", "), kube.WhyEmpty)
	}
	return input, err
}

// Live reads a running cluster.
func (c Config) Live(ctx context.Context, config *rest.Config, machines provider.Source) (*Cluster, error) {
	c.Progress.Step("reading the cluster")
	reader, err := kube.NewReader(config, c.Namespace)
	if err != nil {
		return nil, err
	}
	snapshot, err := reader.Snapshot(ctx, c.Progress.Count)
	if err != nil {
		return nil, err
	}
	snapshot.Settings = &c.Settings
	c.Progress.Step("reading node groups")
	err = c.addGroups(snapshot, func() (provider.Inventory, error) { return firstInventory(ctx, machines) })
	return &Cluster{Snapshot: snapshot, Live: config}, err
}

func (c Config) addGroups(snapshot *events.Changes, fromProvider func() (provider.Inventory, error)) (err error) {
	var inventory provider.Inventory
	if len(c.GroupLabels) == 0 {
		if inventory, err = fromProvider(); err != nil {
			return err
		}
	}
	kube.AddAll(snapshot, kube.InventoryFacts(c.orPools(inventory, snapshot.Nodes)))
	return nil
}

func firstInventory(ctx context.Context, machines provider.Source) (provider.Inventory, error) {
	ctx, stop := context.WithTimeout(ctx, inventoryTimeout)
	defer stop()
	var first *provider.Inventory
	err := machines.Watch(ctx, func(inventory provider.Inventory) {
		first = &inventory
		stop()
	})
	if first == nil {
		return provider.Inventory{}, fmt.Errorf("cannot read the node groups: %w", errors.Join(err, ctx.Err()))
	}
	return *first, nil
}

// orPools falls back on the nodes' labels where the provider has no groups.
func (c Config) orPools(inventory provider.Inventory, nodes []events.Node) provider.Inventory {
	if len(inventory.NodeGroups) > 0 {
		return inventory
	}
	inferred := pools.Inventory(nodes, c.GroupLabels)
	if len(inferred.NodeGroups) == 0 {
		message := "none was found: give Cluster API's objects with their size annotations, " +
			"read AKS or GKE with --cloud-provider, or name the label of the nodes' pools with --node-group-label"
		if len(c.GroupLabels) > 0 {
			message = "no node has the label " + strings.Join(c.GroupLabels, " or ")
		}
		inventory.Problems = append(inventory.Problems, events.Problem{Object: "NodeGroups", Message: message})
		return inventory
	}
	slog.Info("node groups come from the labels of nodes, so their minimum and maximum sizes are unknown and empty groups unseen")
	// That the provider as a whole is missing is no problem here; what is wrong with one of its objects still is.
	inferred.Problems = slices.DeleteFunc(inventory.Problems, func(p events.Problem) bool { return !strings.Contains(p.Object, "/") })
	return inferred
}
