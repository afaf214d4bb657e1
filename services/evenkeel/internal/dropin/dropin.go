// Package dropin lets a command take Cluster Autoscaler's command line as it is.
package dropin

import (
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Row is the flags that share a reason.
type Row struct {
	// Bools and Values are names, separated by white space.
	Bools, Values string
	Why           string
}

// Names returns the row's flags in order.
func (r Row) Names() []string {
	return slices.Sorted(strings.FieldsSeq(r.Bools + " " + r.Values))
}

// Why returns the reason of the row that has a flag, if any has.
func Why(rows []Row, name string) string {
	for _, row := range rows {
		if slices.Contains(row.Names(), name) {
			return row.Why
		}
	}
	return ""
}

// Declare adds the flags that are not honoured, and leaves them out of the help.
func Declare(command *pflag.FlagSet) {
	f := pflag.NewFlagSet("dropin", pflag.ContinueOnError)
	for _, row := range slices.Concat(Refused, NoEffect) {
		for name := range strings.FieldsSeq(row.Bools) {
			f.Bool(name, false, row.Why)
		}
		for name := range strings.FieldsSeq(row.Values) {
			f.String(name, "", row.Why)
		}
	}
	f.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	command.AddFlagSet(f)
}

// WithoutProgram drops Cluster Autoscaler's own name from the front of pasted arguments.
func WithoutProgram(args []string) []string {
	if len(args) > 0 && path.Base(args[0]) == "cluster-autoscaler" {
		return args[1:]
	}
	return args
}

// Check logs the given flags that have no effect, and returns one error for all that are refused.
func Check(command *pflag.FlagSet, logger *slog.Logger) error {
	for _, row := range NoEffect {
		for _, name := range row.Names() {
			if command.Changed(name) {
				logger.Info("flag has no effect here", "flag", "--"+name, "why", row.Why)
			}
		}
	}
	var refusals []string
	for _, row := range Refused {
		for _, name := range row.Names() {
			if flag := command.Lookup(name); flag.Value.String() != flag.DefValue {
				refusals = append(refusals, fmt.Sprintf("--%s is not supported: %s.", name, row.Why))
			}
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s Leave such a flag out to go on without it", strings.Join(refusals, " "))
	}
	return nil
}
