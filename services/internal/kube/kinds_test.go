package kube

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var update = flag.Bool("update", false, "write the watcher's RBAC rules")

func watcherRules() string {
	const rule = "  - {apiGroups: [%q], resources: [%s]%s, verbs: [list, watch]}\n"
	byGroup, local := map[string][]string{}, ""
	for _, k := range Kinds {
		if k.Only == "" {
			byGroup[k.Resource.Group] = append(byGroup[k.Resource.Group], k.Resource.Resource)
		} else {
			local += fmt.Sprintf(rule, k.Resource.Group, k.Resource.Resource, ", resourceNames: ["+k.Only+"]")
		}
	}
	text := "# Written by `make generate` from services/internal/kube/kinds.go.\nworkload:\n"
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		text += fmt.Sprintf(rule, group, strings.Join(sorted(byGroup[group]), ", "), "")
	}
	return text + "local:\n" + local
}

func TestTheChartLetsTheWatcherReadEveryKind(t *testing.T) {
	const path = "../../../deploy/helm/evenkeel/files/watcher-rules.yaml"
	if *update {
		if err := os.WriteFile(path, []byte(watcherRules()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != watcherRules() {
		t.Errorf("%s is out of date (%v): run `make generate`", path, err)
	}
}

func TestACustomResourceIsReadInTheFirstVersionThatIsServed(t *testing.T) {
	k := kind(api("example.com", "v2", "v1"), "Commitment", "commitments", Optional, custom(state.Commitments, commitment))
	for _, c := range []struct {
		resources map[string]string // by version
		want      string
	}{
		{map[string]string{"v1": "commitments", "v2": "commitments"}, "v2"},
		{map[string]string{"v1": "commitments", "v2": "others"}, "v1"},
		{map[string]string{"v1": "commitments"}, "v1"},
		{map[string]string{"v3": "commitments"}, ""},
	} {
		discovery := http.NewServeMux()
		for version, resource := range c.resources {
			discovery.HandleFunc("/apis/example.com/"+version, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"resources": [{"name": %q}]}`, resource)
			})
		}
		server := httptest.NewServer(discovery)
		t.Cleanup(server.Close)
		reader, err := NewReader(&rest.Config{Host: server.URL}, "")
		if err != nil {
			t.Fatal(err)
		}
		if got, served := reader.Served(t.Context(), k); served != (c.want != "") || served && got.Resource.Version != c.want {
			t.Errorf("%v: got %s, served: %t", c.resources, got.Resource, served)
		}
	}
}
