package ship_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	alerts    = chart + "/files/alerts.yaml"
	dashboard = chart + "/files/dashboard.json"
)

func TestPromtoolAcceptsTheAlertsAndTheDashboardsQueries(t *testing.T) {
	h := newHost(&harness.Cluster{T: t})
	h.run(nil, "promtool", "check", "rules", alerts)

	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	h.Must(json.Unmarshal([]byte(h.read(dashboard)), &board))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules += "  - record: query\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "5m") + "\n"
		}
	}
	h.Must(holds(rules, "evenkeel_"))
	h.run(nil, "promtool", "check", "rules", "--lint=none", h.valuesFile(rules))
}

// servesWhatIsMonitored scrapes the pods behind the metrics Service, as the ServiceMonitor would.
func (k *kubelet) servesWhatIsMonitored() {
	k.T.Helper()
	names := regexp.MustCompile(`\b(evenkeel|cluster_autoscaler|process)_\w+`).FindAllString(k.read(alerts)+k.read(dashboard), -1)
	k.Eventually("every monitored metric is served", func() error {
		var scrapes strings.Builder
		for _, address := range *k.proxy("evenkeel-metrics:8085").backends.Load() {
			scrape, err := get("http://" + address + "/metrics")
			k.Must(err)
			scrapes.WriteString(scrape)
		}
		missing := map[string]bool{}
		for _, name := range names {
			if !strings.Contains(scrapes.String(), "\n"+name+"{") && !strings.Contains(scrapes.String(), "\n"+name+" ") {
				missing[name] = true
			}
		}
		return harness.Equal(missing, nil)
	})
}
