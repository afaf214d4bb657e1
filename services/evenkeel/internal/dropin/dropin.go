// Package dropin lets a command take Cluster Autoscaler's command line as it is.
package dropin

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Fate is what becomes of a flag.
type Fate int

const (
	// Honoured flags are declared by the code that uses them.
	Honoured Fate = iota
	// NoEffect flags are logged once.
	NoEffect
	// Refused flags are an error unless they are false or empty, since ignoring them could do harm.
	Refused
)

// Row is the flags that share a fate and a reason.
type Row struct {
	Fate Fate
	// Bools and Values are names, separated by white space.
	Bools, Values string
	Why           string
}

// Names returns the row's flags in order.
func (r Row) Names() []string {
	return slices.Sorted(strings.FieldsSeq(r.Bools + " " + r.Values))
}

// Declare adds the flags that are not honoured, and leaves them out of the help.
func Declare(command *pflag.FlagSet) {
	f := pflag.NewFlagSet("dropin", pflag.ContinueOnError)
	for _, row := range Table {
		if row.Fate == Honoured {
			continue
		}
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

// Check logs the given flags that have no effect, and returns one error for all that are refused.
func Check(command *pflag.FlagSet, logger *slog.Logger) error {
	var refusals []string
	for _, row := range Table {
		for _, name := range row.Names() {
			switch {
			case row.Fate == Honoured || !command.Changed(name):
			case row.Fate == NoEffect:
				logger.Info("flag has no effect here", "flag", "--"+name, "why", row.Why)
			case isOn(command.Lookup(name)):
				refusals = append(refusals, fmt.Sprintf("--%s is not supported: %s.", name, row.Why))
			}
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s Leave such a flag out to go on without it", strings.Join(refusals, " "))
	}
	return nil
}

func isOn(flag *pflag.Flag) bool { return flag.Value.String() != flag.DefValue }
