package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	transcript = regexp.MustCompile(`(?m)^\$ evenkeel ((?:plan|savings) .*)\n((?:[^$` + "`" + `].*\n)+)`)
	excerpt    = regexp.MustCompile("(?s)```yaml\n# (deploy/\\S+)\n(.*?)```")
)

// A transcript shows some lines of the output, in order. An excerpt begins with its file's name.
func TestTheManualsExamplesHold(t *testing.T) {
	t.Chdir("../..")
	for _, page := range []string{"README.md", "docs/balancing.md", "docs/scale-up.md", "docs/capacity-policy.md"} {
		text := string(must(os.ReadFile(page)))
		examples := transcript.FindAllStringSubmatch(text, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			output := must(execute(t.Context(), strings.Fields(example[1])...))
			rest := output
			for line := range strings.Lines(example[2]) {
				var found bool
				if _, rest, found = strings.Cut(rest, strings.TrimPrefix(strings.TrimSpace(line), "...")); !found {
					t.Fatalf("%s: %s does not print %q:\n%s", page, example[1], line, output)
				}
			}
		}
		for _, quoted := range excerpt.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(string(must(os.ReadFile(quoted[1]))), quoted[2]) {
				t.Errorf("%s quotes what %s does not have:\n%s", page, quoted[1], quoted[2])
			}
		}
	}
}
