package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

func newCatalogue() *cobra.Command {
	var providers providerFlags
	var filter typeFilter
	var region string
	cmd := &cobra.Command{
		Use:   "catalogue [TYPE|FAMILY]...",
		Short: "List a cloud's machine types and their prices",
		Long: `Catalogue lists the machine types of a cluster's cloud, of a region, or of a file, the
cheapest first. Arguments are patterns of types or families. With -o json or -o yaml it
writes the file that --catalogue reads.`,
		Example: `  evenkeel catalogue --cloud-provider=gke --cloud-cluster=projects/shop/locations/europe-west1/clusters/shop n2 'c2*'
  evenkeel catalogue --cloud-provider=azure --cloud-region=/subscriptions/ID/locations/westeurope -o json >types.json
  evenkeel catalogue --catalogue types.json --min-cores 8 --arch arm64`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := cmd.Flags()
	providers.declare(f)
	f.StringVar(&region, "cloud-region", "",
		"in place of --cloud-cluster: a region of AWS, /subscriptions/ID/locations/REGION or projects/PROJECT/locations/REGION")
	f.Int64Var(&filter.minCores, "min-cores", 0, "only types with at least this many cores")
	f.Int64Var(&filter.maxCores, "max-cores", 0, "only types with at most this many cores")
	f.Int64Var(&filter.minMemory, "min-memory-gib", 0, "only types with at least this much memory")
	f.StringVar(&filter.arch, "arch", "", "only types of this architecture, such as arm64")
	f.StringSliceVar(&filter.zones, "zone", nil, "only these zones")
	f.BoolVar(&filter.gpu, "gpu", false, "only types with an accelerator")
	output := declareOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter.patterns = args
		types, err := withProgress(cmd, func(progress *report.Progress) ([]events.MachineType, error) {
			progress.Step("reading machine types and prices")
			all, err := listTypes(cmd.Context(), &providers, region)
			if err != nil {
				return nil, err
			}
			return filter.apply(all)
		})
		if err != nil {
			return err
		}
		table := func(p *report.Page, _ catalogue.File) { p.MachineTypes(types) }
		return report.Write(cmd.OutOrStdout(), *output, catalogue.FileOf(types), table)
	}
	return cmd
}

// cataloguer returns nil for a provider that has no machine types of its own.
func (p *providerFlags) cataloguer(region string) (provider.Cataloguer, error) {
	open := map[string]func(managed.Config, string) (provider.Cataloguer, error){
		"aws": openAWSRegion, "aks": openAzureRegion, "azure": openAzureRegion, "gke": openGoogleRegion, "gce": openGoogleRegion,
	}[p.name]
	switch {
	case p.catalogue.file != "" || p.name == "clusterapi":
		return nil, nil
	case open != nil && region != "":
		return open(p.managed, region)
	}
	_, machines, err := p.open(slog.Default())
	own, _ := machines.(provider.Cataloguer)
	return own, err
}

func listTypes(ctx context.Context, p *providerFlags, region string) ([]events.MachineType, error) {
	source, err := p.cataloguer(region)
	if err != nil {
		return nil, err
	}
	feed := p.catalogueOf(source)
	if feed == nil {
		return nil, errors.New("give a file with --catalogue, or a --cloud-provider that has machine types of its own, such as aws, aks or gke")
	}
	found, err := feed.Read(ctx)
	for _, problem := range found.Problems {
		slog.Warn("an entry has a fault", "entry", problem.Object, "fault", problem.Message)
	}
	return found.MachineTypes, err
}

// typeFilter keeps the types that meet all of its fields that are set.
type typeFilter struct {
	patterns, zones               []string
	minCores, maxCores, minMemory int64
	arch                          string
	gpu                           bool
}

func (f typeFilter) apply(all []events.MachineType) (kept []events.MachineType, err error) {
	for _, pattern := range f.patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	for _, t := range all {
		t.Zones = slices.DeleteFunc(t.Zones, func(z events.ZonePrice) bool { return len(f.zones) > 0 && !slices.Contains(f.zones, z.Zone) })
		if len(t.Zones) > 0 && f.keeps(t) {
			kept = append(kept, t)
		}
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("none of %s matches", report.Count(len(all), "machine type"))
	}
	return kept, nil
}

func (f typeFilter) keeps(t events.MachineType) bool {
	named := slices.ContainsFunc(f.patterns, func(pattern string) bool {
		byName, _ := path.Match(strings.ToLower(pattern), strings.ToLower(t.Name))
		byFamily, _ := path.Match(strings.ToLower(pattern), strings.ToLower(groups.Family(t.Labels)))
		return byName || byFamily
	})
	cores, arch := t.Capacity["cpu"]/1000, cmp.Or(t.Labels["kubernetes.io/arch"], "amd64")
	return (named || len(f.patterns) == 0) && cores >= f.minCores && cores <= cmp.Or(f.maxCores, cores) &&
		t.Capacity["memory"]>>30 >= f.minMemory && arch == cmp.Or(f.arch, arch) && (!f.gpu || t.Capacity["nvidia.com/gpu"] > 0)
}
