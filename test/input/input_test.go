// Package input_test gives the binary files that are made to exhaust it, or to drive a terminal.
package input_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	pod     = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
	jsonPod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":%s}`
)

// capped runs the binary with 1 GiB of memory and 5 s of CPU time.
func capped(t *testing.T, args ...string) (output string, status int) {
	binary := (&harness.Cluster{T: t}).Binary()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 1048576 && ulimit -t 5 && exec "$0" "$@"`, binary)
	cmd.Args = append(cmd.Args, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+file(t, ""), "KUBERNETES_SERVICE_HOST=", "NATS_URL=")
	out, _ := cmd.CombinedOutput() // the status tells
	t.Logf("%s took %s of CPU time", args[0], cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	return string(out), cmd.ProcessState.ExitCode()
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// laughs is anchors that each refer nine times to the one before.
func laughs(levels int, form string) string {
	text := "a0: &a0 {k: v}\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("a%d: &a%d "+form+"\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

var longAliases = "1: [&a " + strings.Repeat("x", 500_000) + strings.Repeat(",*a", 10_000) + "]\n"

func nested(open, shut string) string {
	return strings.Repeat(open, 9000) + "1" + strings.Repeat(shut, 9000)
}

func TestFilesThatExpandOrNestAreRefusedByEveryReader(t *testing.T) {
	const expands, deep = "aliases expand it", "nested deeper"
	good := file(t, pod)
	for name, test := range map[string]struct{ text, want string }{
		"aliases of long text":   {pod + longAliases, expands},
		"aliases of aliases":     {pod + laughs(30, "[%s]"), expands},
		"merges of merges":       {pod + laughs(30, "{<<: [%s]}"), expands},
		"many small expansions":  {strings.Repeat(pod+laughs(4, "[%s]")+"---\n", 2000), expands},
		"an alias within itself": {pod + "spec: &a {<<: *a, b: [*a]}\n", deep},
		"deep lists":             {nested("[", "]"), deep},
		"deep Lists":             {strings.Repeat(`{"kind":"List","items":[`, 4500) + strings.Repeat("]}", 4500), deep},
		"a deep field":           {fmt.Sprintf(jsonPod, `{"containers":`+nested(`{"a":`, "}")+"}"), deep},
		"deep metadata":          {`{"apiVersion":"v1","kind":"Pod","metadata":{"managedFields":` + nested("[", "]") + "}}", deep},
		"deep YAML":              {pod + "spec: " + nested("{a: ", "}") + "\n", deep},
	} {
		t.Run(name, func(t *testing.T) {
			bad := file(t, test.text)
			for _, args := range [][]string{
				{"plan", "-f", bad}, {"plan", "-f", filepath.Dir(bad)}, {"plan", "-f", good, "--add", bad},
				{"explain", "pod", "p", "-f", bad}, {"sandbox", "--groups", bad},
			} {
				if out, status := capped(t, args...); status != 1 || !strings.Contains(out, bad) || !strings.Contains(out, test.want) {
					t.Errorf("%s: status %d, and %.300s", args, status, out)
				}
			}
		})
	}
}

func TestAliasesAreRefusedInFilesThatAreNoManifests(t *testing.T) {
	for _, text := range []string{longAliases, "k: 1\nk: 2\n" + laughs(30, "[%s]")} {
		bad := file(t, text)
		for _, args := range [][]string{{"convert-values", bad}, {"catalogue", "--catalogue", bad}} {
			if out, status := capped(t, args...); status != 1 || !strings.Contains(out, bad) || !strings.Contains(out, "aliases expand it") {
				t.Errorf("%s: status %d, and %.300s", args, status, out)
			}
		}
	}
}

func TestAliasesWithinThePriorityConfigMapAreOnlyItsProblem(t *testing.T) {
	text, _ := json.Marshal(longAliases)
	bad := file(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cluster-autoscaler-priority-expander}\n"+
		"data: {priorities: "+string(text)+"}\n")
	if out, status := capped(t, "plan", "-f", bad); status != 0 || !strings.Contains(out, "aliases expand it") {
		t.Errorf("status %d, and %.300s", status, out)
	}
}

func TestControlCharactersInANameNeverReachTheTerminal(t *testing.T) {
	const name = `"a\u009b2J\u202e\u001b]0;\u0085\u007f"`
	owned := file(t, `{"apiVersion":"v1","kind":"Pod",
		"metadata":{"name":"p","ownerReferences":[{"kind":"Job","controller":true,"name":`+name+`}]},
		"spec":{"containers":[{"name":"c"}],"nodeSelector":{"k":`+name+`}}}`)
	broken := file(t, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":`+name+`},"spec":1}`)
	lines := map[string]int{"plan -f " + broken: 1, "sandbox --groups " + file(t, `{"kind":`+name+`}`): 1}
	for _, format := range []string{"table", "json", "yaml"} {
		lines["plan -f "+owned+" -o "+format], lines["explain pod p -f "+owned+" -o "+format] = 0, 0
	}
	for line, want := range lines {
		out, status := capped(t, strings.Fields(line)...)
		obeyed := strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
		if status != want || obeyed || !strings.Contains(strings.ToLower(out), `2j\u202e`) {
			t.Errorf("%s: status %d, and %q", line, status, out)
		}
	}
}
