package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestPlanReadsACatalogue(t *testing.T) {
	const size = "{cpu: 1, memory: 1}"
	file := tempFile(t, []byte("machineTypes: [{name: odd, hourlyPrice: -1, capacity: "+size+", allocatable: "+size+"}]"))
	got := mustPlan(t, "", "-f", planExamples+"cluster.yaml", "--catalogue", file, "-o", "json")
	if !strings.Contains(fmt.Sprint(got.Problems), "MachineType/odd") {
		t.Errorf("problems are %v", got.Problems)
	}
	for _, command := range []string{"plan", "explain group a"} {
		_, err := execute(t.Context(), append(strings.Fields(command), "-f", planExamples+"cluster.yaml", "--catalogue=absent.json")...)
		if err == nil || !strings.Contains(err.Error(), "catalogue absent.json: no such file") {
			t.Errorf("%s gave %v", command, err)
		}
	}
}

func TestCatalogueFiltersAndWritesWhatItReads(t *testing.T) {
	const entry = "- {name: %s, zones: [%s], hourlyPrice: %g, labels: {kubernetes.io/arch: %s}, capacity: %[5]s, allocatable: %[5]s}\n"
	file := tempFile(t, []byte("machineTypes:\n"+
		fmt.Sprintf(entry, "g5.large", "a", 3.0, "amd64", "{cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}")+
		fmt.Sprintf(entry, "m7g.large", "a, b", 0.5, "arm64", "{cpu: 4, memory: 16Gi}")+
		fmt.Sprintf(entry, "t3.small", "b", 0.1, "amd64", "{cpu: 2, memory: 2Gi}")))
	names := regexp.MustCompile(`\w+\.(large|small)`)
	for filter, want := range map[string]string{
		"": "t3.small m7g.large g5.large", "M7G t*": "t3.small m7g.large", "--gpu": "g5.large", "--arch=arm64": "m7g.large",
		"--zone=a --max-cores=4": "m7g.large", "--min-cores=4 --min-memory-gib=17": "g5.large",
	} {
		for _, format := range []string{"json", "yaml"} {
			written := must(execute(t.Context(), append([]string{"catalogue", "--catalogue", file, "-o", format}, strings.Fields(filter)...)...))
			listed := must(execute(t.Context(), "catalogue", "--catalogue", tempFile(t, []byte(written))))
			if got := strings.Join(names.FindAllString(listed, -1), " "); got != want {
				t.Errorf("%q as %s gave\n%s", filter, format, listed)
			}
		}
	}
	for line, want := range map[string]string{
		"": "give a file", "--catalogue " + file + " x": "none of 3", "--catalogue " + file + " [": "pattern",
	} {
		if _, err := execute(t.Context(), strings.Fields("catalogue "+line)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v", line, err)
		}
	}
}
