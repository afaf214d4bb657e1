package main

import (
	"fmt"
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
