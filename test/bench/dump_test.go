package bench_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/template"

	"k8s.io/apimachinery/pkg/util/yaml"

	"evenkeel.dev/evenkeel/test/harness"
)

// BenchmarkPlanFile runs `plan -f` on what kubectl would print of a cluster. Run it by
// itself: Linux counts the peak memory of this process as that of its children.
func BenchmarkPlanFile(b *testing.B) {
	for _, format := range []string{"json", "yaml"} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", format, size), func(b *testing.B) {
				c := &harness.Cluster{T: b}
				binary, file := c.Binary(), filepath.Join(b.TempDir(), "cluster."+format)
				written := writeDump(c, file, format, size)
				var cpu, peak float64
				for b.Loop() {
					usage := planFile(c, binary, file)
					cpu += float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
					peak += float64(usage.Maxrss) / 1024
				}
				b.ReportMetric(float64(written)/(1<<20), "file-MiB")
				b.ReportMetric(cpu/float64(b.N), "cpu-s")
				b.ReportMetric(peak/float64(b.N), "peak-MiB")
			})
		}
	}
}

func planFile(c *harness.Cluster, binary, file string) *syscall.Rusage {
	cmd := exec.CommandContext(c.T.Context(), binary, "plan", "-f", file, "--node-group-label=pool", "-o", "json")
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		c.T.Fatalf("%v: %s", err, &log)
	}
	var plan harness.Plan
	c.Must(json.Unmarshal(out, &plan))
	if len(plan.ScaleUp) == 0 || len(plan.Unplaced)+len(plan.Problems) > 0 {
		c.T.Fatalf("want nodes for the pending pods, and no problem: %.2000s", out)
	}
	return cmd.ProcessState.SysUsage().(*syscall.Rusage)
}

// writeDump gives each node 30 pods, of workloads of 50, and adds one workload that is pending.
func writeDump(c *harness.Cluster, path, format string, size int) int64 {
	const replicas = 50
	file, err := os.Create(path)
	c.Must(err)
	defer file.Close()
	out := bufio.NewWriter(file)
	list := lists[format]
	node, pod := list.item(c, "node.yaml"), list.item(c, "pod.yaml")
	separator := list.start
	write := func(item *template.Template, values map[string]any) {
		_, _ = out.WriteString(separator) // Flush reports it
		separator = list.between
		c.Must(item.Execute(out, values))
	}
	for i := range size {
		write(node, map[string]any{"N": i, "Pool": i % 99 / 3, "Zone": i % 3})
	}
	for i := range size*podsPerNode + replicas {
		values := map[string]any{"N": i, "App": i / replicas, "CPU": 400, "Node": fmt.Sprint("node-", i%size),
			"Phase": "Running", "Scheduled": "True", "Reason": ""}
		if i >= size*podsPerNode {
			values["CPU"], values["Node"], values["Phase"], values["Scheduled"], values["Reason"] = 6000, "", "Pending", "False", "Unschedulable"
		}
		write(pod, values)
	}
	_, _ = out.WriteString(list.end)
	c.Must(out.Flush())
	info, err := file.Stat()
	c.Must(err)
	return info.Size()
}

// layout is how kubectl prints a List.
type layout struct {
	start, between, end string
	indent              func([]byte) ([]byte, error)
}

var lists = map[string]layout{
	"yaml": {"apiVersion: v1\nitems:\n- ", "\n- ", "\nkind: List\n", func(item []byte) ([]byte, error) {
		return bytes.ReplaceAll(bytes.TrimSpace(item), []byte("\n"), []byte("\n  ")), nil
	}},
	"json": {"{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        ", ",\n        ",
		"\n    ],\n    \"kind\": \"List\"\n}\n", func(item []byte) ([]byte, error) {
			compact, err := yaml.ToJSON(item)
			if err != nil {
				return nil, err
			}
			var indented bytes.Buffer
			err = json.Indent(&indented, compact, "        ", "    ")
			return indented.Bytes(), err
		}},
}

func (l layout) item(c *harness.Cluster, name string) *template.Template {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	c.Must(err)
	text, err = l.indent(text)
	c.Must(err)
	return template.Must(template.New(name).Parse(string(text)))
}
