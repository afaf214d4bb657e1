package subsets

import (
	"flag"
	"os"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/kube/united"
)

//go:generate go test -run TestKruiseCRDIsCurrent . -update

var update = flag.Bool("update", false, "write the CRD of apps.kruise.io")

func TestKruiseCRDIsCurrent(t *testing.T) {
	const (
		source = "../../deploy/crds/uniteddeployments.yaml"
		copied = "../../deploy/crds/kruise/uniteddeployments.yaml"
		header = "# Generated from ../uniteddeployments.yaml by `make generate`.\n" +
			"# Do not apply this where OpenKruise itself is installed: it would replace its CRD.\n"
	)
	ours, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	want := header + strings.ReplaceAll(string(ours), united.Group+"\n", united.KruiseGroup+"\n")
	if *update {
		if err := os.WriteFile(copied, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(copied); string(got) != want {
		t.Errorf("%s is out of date (%v): run `make generate`", copied, err)
	}
}
