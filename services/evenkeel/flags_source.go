package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/source"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// sourceFlags say where a command that changes nothing finds its cluster.
type sourceFlags struct {
	files       []string
	groupLabels []string
	providers   providerFlags
	settings    *events.Settings
}

func (s *sourceFlags) declare(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVarP(&s.files, "filename", "f", nil,
		"file or folder of manifests, or - for stdin, in place of the current context (repeatable)")
	f.StringArrayVar(&s.groupLabels, "node-group-label", nil,
		"take node groups from this label of the nodes, in place of a provider (repeatable)")
	s.providers.declare(f)
	s.settings = settings.Declare(f)
}

func (s *sourceFlags) load(cmd *cobra.Command, progress *report.Progress) (*source.Cluster, error) {
	parsed, err := settings.Parse(*s.settings)
	if err != nil {
		return nil, err
	}
	from := source.Config{Settings: *s.settings, Namespace: parsed.Namespace, GroupLabels: s.groupLabels, Progress: progress}
	if len(s.files) > 0 {
		c, err := from.Files(s.files, cmd.InOrStdin(), s.providers.fromFiles)
		if err != nil {
			return nil, err
		}
		return c, s.providers.addCatalogue(cmd.Context(), c.Snapshot, nil)
	}
	config, machines, err := s.providers.open(slog.Default())
	if err != nil {
		return nil, err
	}
	c, err := from.Live(cmd.Context(), config, machines)
	if err != nil {
		return nil, err
	}
	return c, s.providers.addCatalogue(cmd.Context(), c.Snapshot, machines)
}
