package main

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestOnlyTheTagLeavesOutTheCloudsSDKs(t *testing.T) {
	sdks := regexp.MustCompile(`aws-sdk-go|azure-sdk-for-go|google\.golang\.org/api/|cloud\.google\.com/`)
	for tags, want := range map[string]bool{"": true, "nocloud": false} {
		packages := must(exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags="+tags, ".").Output())
		if sdks.Match(packages) != want {
			t.Errorf("with tags %q, a cloud's SDK is built: %t", tags, !want)
		}
	}
}
