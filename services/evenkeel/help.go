package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCommands lists commands under one heading of the help.
func addCommands(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	root.AddCommand(commands...)
}

// nameAsCalled makes the help say "kubectl evenkeel" when the program runs as kubectl's plugin.
func nameAsCalled(root *cobra.Command, program string) {
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl evenkeel"}
	}
}

// flagSection is a heading of the help. A flag is under the first whose pattern its name matches.
type flagSection struct {
	heading string
	names   *regexp.Regexp
}

var flagSections = []flagSection{
	{"Common flags", regexp.MustCompile(`^(add|all|at|autoscaling-profile|catalogue|cloud-provider|context|dry-run|filename|` +
		`kubeconfig|nats-url|output|pod-namespace|recording|help)$`)},
	{"Cluster and cloud", regexp.MustCompile(`^(aws-|cloud-|clusterapi-|kube-|node-group-(auto-discovery|label)$|nodes$|namespace$)`)},
	{"Machines on demand", regexp.MustCompile(`autoprovision|catalogue|machine-(types|cores)|create-spot|empty-group|discount`)},
	{"Limits", regexp.MustCompile(`-total$|unready-(percentage|count)$|quota`)},
	{"Removing and replacing nodes", regexp.MustCompile(`scale-down|drain|evict|delet|replace|repair|drift|expir|surge|` +
		`^skip-nodes|utilization|soft-taint|terminat|unremovable|min-replica|system-pod|notice|max-node-age|budgets|better-tier`)},
	{"Adding nodes", regexp.MustCompile(`scale-?up|balanc|expand|backoff|provision|startup|taint|steer|-ratio$|min-size|` +
		`scheduler|location|expendable|price|capacity|dynamic-resource`)},
	{"The bus and the log", regexp.MustCompile(`^nats-|retention|^data-dir$|^max-log|^cluster-name$|snapshot`)},
	{"Other flags", regexp.MustCompile(``)},
}

// fewFlags are read at a glance, without headings.
const fewFlags = 20

// groupFlagsInHelp replaces the one long list of flags by sections.
func groupFlagsInHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("flagsBySection", flagsBySection)
	const list = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), list, "{{flagsBySection .LocalFlags}}", 1))
}

func flagsBySection(flags *pflag.FlagSet) string {
	if all := flags.FlagUsages(); strings.Count(all, "\n") <= fewFlags {
		return "Flags:\n" + strings.TrimRight(all, "\n")
	}
	sets := make([]pflag.FlagSet, len(flagSections))
	flags.VisitAll(func(flag *pflag.Flag) {
		at := slices.IndexFunc(flagSections, func(s flagSection) bool { return s.names.MatchString(flag.Name) })
		sets[at].AddFlag(flag)
	})
	var sections []string
	for i, section := range flagSections {
		if sets[i].HasAvailableFlags() {
			sections = append(sections, section.heading+":\n"+strings.TrimRight(sets[i].FlagUsages(), "\n"))
		}
	}
	return strings.Join(sections, "\n\n")
}
