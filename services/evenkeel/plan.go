package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/source"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/whatif"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newPlan() *cobra.Command {
	var p planFlags
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what evenkeel would do with a cluster, and why",
		Long: `Plan reads a cluster, from the current context or from files, and shows the nodes
that evenkeel would add and remove. It changes nothing. Scale-down timers and pod
delays count as passed. It exits with 0 whenever it made a plan.`,
		Example: `  evenkeel plan
  evenkeel plan -f cluster.json -o json
  evenkeel plan -f dumps/ --autoscaling-profile optimize-utilization
  evenkeel plan --add app.yaml
  helm template ./chart | evenkeel plan --add - -n shop
  evenkeel plan --node-group-label example.com/pool`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	p.source.declare(cmd)
	cmd.Flags().StringArrayVar(&p.add, "add", nil, "manifests of workloads; show the nodes and the price that they would add (repeatable)")
	cmd.Flags().StringVarP(&p.namespace, "pod-namespace", "n", "", "namespace of the added objects that name none; else default")
	output := declareOutput(cmd)
	declareRestOfRun(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := withProgress(cmd, func(progress *report.Progress) (planned, error) { return p.plan(cmd, progress) })
		if err != nil {
			return err
		}
		return report.Write(cmd.OutOrStdout(), *output, result, planTable)
	}
	return cmd
}

type planFlags struct {
	source    sourceFlags
	add       []string
	namespace string
}

// planned is the output of the command.
type planned struct {
	*events.Plan
	WhatIf *whatif.Effect `json:"whatIf,omitempty"`
	Read   *report.Read   `json:"read,omitempty"`
	state  *state.State
}

func (p *planFlags) plan(cmd *cobra.Command, progress *report.Progress) (result planned, err error) {
	if slices.Contains(p.add, "-") && slices.Contains(p.source.files, "-") {
		return result, errors.New("-f and --add cannot both read stdin")
	}
	if len(p.add) > 0 && p.namespace == "" && cmd.Flags().Changed("namespace") {
		slog.Warn("--namespace is that of evenkeel's ConfigMaps, as in Cluster Autoscaler; give -n for that of the added objects")
	}
	added, err := source.Manifests(p.add, cmd.InOrStdin())
	if err == nil && p.namespace != "" {
		err = whatif.InNamespace(added.Objects, p.namespace)
	}
	if err != nil {
		return result, fmt.Errorf("--add: %w", err)
	}
	c, err := p.source.load(cmd, progress)
	if err != nil {
		return result, err
	}
	progress.Step("planning")
	now := events.At(time.Now())
	if result.Read = c.Read; len(p.add) > 0 {
		answer, err := whatif.Ask(c.Snapshot, now, c.Objects, added)
		if err != nil {
			return result, err
		}
		result.state, result.Plan, result.WhatIf = answer.State, answer.Plan, answer.Effect
	} else {
		result.state = state.Of(c.Snapshot, now)
		result.Plan = plan.Preview(result.state, now)
	}
	if c.Live == nil && len(p.add) > 0 {
		c.Objects = manifest.Distinct(append(c.Objects, added.Objects...))
	}
	planWorkloads(cmd.Context(), result.Plan, result.state, c.Objects, c.Live)
	return result, nil
}

func planTable(page *report.Page, p planned) {
	zones := map[string]string{}
	for _, t := range groups.Compute(p.state, p.Time).Templates {
		zones[t.NodeGroup] = groups.Zone(t.Labels)
	}
	sizes := map[string]report.Group{}
	for id, g := range p.state.NodeGroups {
		sizes[id] = report.Group{Zone: cmp.Or(zones[id], g.Zone), Size: g.Target}
	}
	if p.WhatIf != nil {
		p.WhatIf.Write(page)
		page.Heading(report.Neutral, "The whole plan, with what is added, follows")
	}
	page.Plan(p.Plan, sizes)
	if p.Read != nil {
		page.Heading(report.Neutral, "%s", p.Read)
	}
}
