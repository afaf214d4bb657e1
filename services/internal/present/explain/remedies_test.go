package explain

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const reasonsIntro = `# Reason codes

Plans, [explain](explain.md), the [status page](status.md) and metrics give each reason a code, which stays the same from
release to release, and a message with the numbers, which may not. This page is written from the table that ` + "`explain`" + ` uses.
`

func TestTheReasonsPageIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(reasonsIntro)
	for _, topic := range table {
		fmt.Fprintf(&page, "\n## %s\n\n| Code | Means | What to do |\n|---|---|---|\n", topic.title)
		for _, e := range topic.entries {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", e.code, e.means, e.remedy)
		}
	}
	golden(t, "../../../../docs/reasons.md", page.String())
}

func TestEveryCodeHasOneEntryAndIsProduced(t *testing.T) {
	var product strings.Builder
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "remedies.go" {
			return err
		}
		source, err := os.ReadFile(path)
		product.Write(source)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	declared, err := os.ReadFile("../../decide/reason/reason.go")
	if err != nil {
		t.Fatal(err)
	}
	entries := map[string]int{}
	for _, topic := range table {
		for _, e := range topic.entries {
			entries[e.code]++
		}
	}
	for _, constant := range regexp.MustCompile(`(\w+) += "(\w+)"`).FindAllStringSubmatch(string(declared), -1) {
		name, code := constant[1], constant[2]
		if entries[code] != 1 {
			t.Errorf("%s has %d entries", code, entries[code])
		}
		if delete(entries, code); !regexp.MustCompile(`reason\.` + name + `\b`).MatchString(product.String()) {
			t.Errorf("nothing produces %s", code)
		}
	}
	for code := range entries {
		t.Errorf("%s is no code", code)
	}
}

func TestRemediesNameRealFlags(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Declare(flags)
	for _, name := range []string{"node-group-auto-discovery", "nodes", "catalogue"} {
		flags.String(name, "", "the provider's")
	}
	for _, named := range regexp.MustCompile("`--([a-z-]+)").FindAllStringSubmatch(fmt.Sprint(table), -1) {
		if flags.Lookup(named[1]) == nil {
			t.Errorf("there is no flag --%s", named[1])
		}
	}
}
