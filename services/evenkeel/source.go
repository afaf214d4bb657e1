package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/pools"
)

// inventoryTimeout bounds the wait for a provider, which by itself retries for ever.
const inventoryTimeout = time.Minute

// sourceFlags say where a command that only looks finds its cluster.
type sourceFlags struct {
	files       []string
	groupLabels []string
	providers   providerFlags
	settings    *events.Settings
}

// cluster is one look at a cluster.
type cluster struct {
	snapshot *events.Changes
	// objects, read and gaps are set for files, and live for a running cluster.
	objects []manifest.Object
	read    *report.Read
	gaps    []events.Problem
	live    *rest.Config
}

func (s *sourceFlags) declare(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVarP(&s.files, "filename", "f", nil, "file or folder of manifests, or - for stdin, in place of the current context (repeatable)")
	f.StringArrayVar(&s.groupLabels, "node-group-label", nil, "take node groups from this label of the nodes, in place of a provider (repeatable)")
	s.providers.declare(f)
	s.settings = settings.Declare(f)
}

// load only reads.
func (s *sourceFlags) load(cmd *cobra.Command, progress *report.Progress) (*cluster, error) {
	parsed, err := settings.Parse(*s.settings)
	if err != nil {
		return nil, err
	}
	var c cluster
	var inventory provider.Inventory
	if len(s.files) > 0 {
		progress.Step("reading files")
		inventory, err = s.readFiles(cmd, &c)
	} else {
		progress.Step("reading the cluster")
		inventory, err = s.readLive(cmd.Context(), &c, parsed.Namespace, progress)
	}
	if err != nil {
		return nil, err
	}
	kube.AddAll(c.snapshot, kube.InventoryFacts(s.orPools(inventory, c.snapshot.Nodes)))
	if c.live == nil {
		c.snapshot.Problems, c.read = append(c.snapshot.Problems, c.gaps...), report.ReadOf(c.snapshot)
	}
	return &c, nil
}

func (s *sourceFlags) readFiles(cmd *cobra.Command, c *cluster) (inventory provider.Inventory, err error) {
	input, err := readSome(s.files, cmd.InOrStdin())
	if err != nil {
		return inventory, err
	}
	c.objects = input.Objects
	// Each step leaves much garbage, by whose size the heap would grow during the next.
	debug.FreeOSMemory()
	defer debug.FreeOSMemory()
	if c.snapshot, c.gaps, err = kube.FromDump(input, *s.settings); err != nil || len(s.groupLabels) > 0 {
		return inventory, err
	}
	return s.providers.fromFiles(c.objects)
}

func readSome(paths []string, stdin io.Reader) (manifest.Input, error) {
	input, err := manifest.ReadInput(paths, stdin)
	if err == nil && len(input.Objects) == 0 && len(paths) > 0 {
		err = fmt.Errorf("no Kubernetes object in %s: %s", strings.Join(paths, ", "), kube.WhyEmpty)
	}
	return input, err
}

func (s *sourceFlags) readLive(ctx context.Context, c *cluster, namespace string, progress *report.Progress) (inventory provider.Inventory, err error) {
	var machines cloud
	if c.live, machines, err = s.providers.open(slog.Default()); err != nil {
		return inventory, err
	}
	reader, err := kube.NewReader(c.live, namespace)
	if err != nil {
		return inventory, err
	}
	if c.snapshot, err = reader.Snapshot(ctx, progress.Count); err != nil {
		return inventory, err
	}
	c.snapshot.Settings = s.settings
	if len(s.groupLabels) > 0 {
		return inventory, nil
	}
	progress.Step("reading node groups")
	return firstInventory(ctx, machines)
}

func firstInventory(ctx context.Context, source provider.Source) (provider.Inventory, error) {
	ctx, stop := context.WithTimeout(ctx, inventoryTimeout)
	defer stop()
	var first *provider.Inventory
	err := source.Watch(ctx, func(inventory provider.Inventory) {
		first = &inventory
		stop()
	})
	if first == nil {
		return provider.Inventory{}, fmt.Errorf("cannot read the node groups: %w", errors.Join(err, ctx.Err()))
	}
	return *first, nil
}

// orPools falls back on the nodes' labels where the provider has no groups.
func (s *sourceFlags) orPools(inventory provider.Inventory, nodes []events.Node) provider.Inventory {
	if len(inventory.NodeGroups) > 0 {
		return inventory
	}
	inferred := pools.Inventory(nodes, s.groupLabels)
	if len(inferred.NodeGroups) == 0 {
		message := "none was found: give Cluster API's objects with their size annotations, read AKS or GKE with --cloud-provider, or name the label of the nodes' pools with --node-group-label"
		if len(s.groupLabels) > 0 {
			message = "no node has the label " + strings.Join(s.groupLabels, " or ")
		}
		inventory.Problems = append(inventory.Problems, events.Problem{Object: "NodeGroups", Message: message})
		return inventory
	}
	slog.Info("node groups come from the labels of nodes, so their minimum and maximum sizes are unknown and empty groups unseen")
	// That the provider as a whole is missing is no problem here; what is wrong with one of its objects still is.
	inferred.Problems = slices.DeleteFunc(inventory.Problems, func(p events.Problem) bool { return !strings.Contains(p.Object, "/") })
	return inferred
}
