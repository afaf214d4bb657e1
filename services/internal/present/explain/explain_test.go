package explain

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

var update = flag.Bool("update", false, "rewrite testdata and docs/reasons.md; then review the diff")

func golden(t *testing.T, file, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s is out of date; run this package's tests with -update (-want +got): %v\n%s", file, err, diff)
	}
}

// play runs a file of scenarios, each starting with "== name". Besides the commands of package scenario,
// "explain KIND NAME" asks as from files, and "ask KIND NAME" as from the bus. Lines that start with | are the answers.
func play(t *testing.T, file string, answered func(*Answer)) string {
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	var c *scenario.Cluster
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "|") {
			continue
		}
		out.WriteString(line)
		switch words := append(strings.Fields(line), ""); words[0] {
		case "==":
			c = scenario.New(1)
		case "explain", "ask":
			c.Apply(&events.Heartbeat{}, c.Now)
			var text strings.Builder
			if a, err := Ask(c.State, c.Now, Question{Kind: words[1], Name: words[2], TimersPassed: words[0] == "explain"}); err != nil {
				text.WriteString("error: " + err.Error())
			} else if answered(a); report.Write(&text, report.Options{}, a, Lay) != nil {
				t.Fatal("cannot write the answer")
			}
			for line := range strings.Lines(text.String()) {
				out.WriteString(strings.TrimSpace("| "+line) + "\n")
			}
		default:
			c.Do(t, line)
		}
	}
	return out.String()
}

func TestAnswersCoverEveryCode(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	seen := map[string]bool{}
	for _, file := range files {
		golden(t, file, play(t, file, func(a *Answer) {
			for _, section := range a.Sections {
				for _, why := range section.Reasons {
					seen[why.Code] = true
				}
			}
		}))
	}
	for _, topic := range table {
		for _, e := range topic.entries {
			// A workload is not something that explain is asked about.
			if !seen[e.code] && topic.title != workloadTopic {
				t.Errorf("no answer in testdata has the code %s", e.code)
			}
		}
	}
}

func TestAnAnswerFromASilentLogSaysHowOldItIs(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group web\npods api")
	a, err := Ask(c.State, c.Now+3_600_000, Question{Kind: "pod", Name: "api-1"})
	if err != nil || !strings.Contains(a.Steps[len(a.Steps)-1].Text, "silent for 1h") {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestNamesAndMessagesStayTextInATerminal(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group web taint=\x1b[2J\npods api")
	a, err := Ask(c.State, c.Now, Question{Kind: "pod", Name: "api-1"})
	var out strings.Builder
	if err != nil || report.Write(&out, report.Options{}, a, Lay) != nil ||
		strings.Contains(out.String(), "\x1b") || !strings.Contains(out.String(), `\x1b[2J`) {
		t.Errorf("got %q, %v", &out, err)
	}
}
