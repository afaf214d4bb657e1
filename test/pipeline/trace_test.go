package pipeline_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"evenkeel.dev/evenkeel/test/harness"
)

type spanID struct{ trace, span string }

type span struct {
	service, name string
	parent        spanID
}

// receiver takes OTLP over HTTP.
type receiver struct {
	mu    sync.Mutex
	spans map[spanID]span
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var traces tracepb.TracesData // On the wire it is the same as an export request.
	body, err := io.ReadAll(request.Body)
	if err != nil || proto.Unmarshal(body, &traces) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range traces.GetResourceSpans() {
		var service string
		for _, attribute := range resource.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				trace := string(s.GetTraceId())
				r.spans[spanID{trace, string(s.GetSpanId())}] = span{service, s.GetName(), spanID{trace, string(s.GetParentSpanId())}}
			}
		}
	}
}

// chains lists, for each span, the services from its root down to it. The root
// comes with its name, and only if it has no parent.
func (r *receiver) chains() (chains []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.spans {
		var chain []string
		for found := true; found; s, found = r.spans[s.parent] {
			if chain = append(chain, s.service); s.parent.span == "" {
				chain = append(chain, s.name)
			}
		}
		slices.Reverse(chain)
		chains = append(chains, fmt.Sprint(slices.Compact(chain)))
	}
	slices.Sort(chains)
	return slices.Compact(chains)
}

func TestOneTraceLeadsFromThePodToTheResize(t *testing.T) {
	traces := &receiver{spans: map[spanID]span{}}
	server := httptest.NewServer(traces)
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "100")

	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool"}.InZones()...)
	c.Services()
	c.WaitPlan("knows the groups", func(p harness.Plan) bool { return len(p.SimilarSets) > 0 })
	c.Create(harness.Pod("web", "1"))
	c.WaitRunning("web", 1)
	expect := func(chain string) {
		c.Eventually("the trace is whole", func() error {
			if chains := traces.chains(); !slices.Contains(chains, chain) {
				return fmt.Errorf("there are only %v", chains)
			}
			return nil
		})
	}
	expect("[watcher.changes evenkeel-watcher evenkeel-planner evenkeel-actuator]")

	// The grouper has a part when it is a new group that lets a waiting pod have a node.
	c.Create(harness.Pod("large", "12"))
	c.WaitPlan("has no node for the pod", func(p harness.Plan) bool { return len(p.Unplaced) > 0 })
	c.AddGroups(harness.Group{Name: "large", CPU: "16"})
	c.WaitRunning("large", 1)
	expect("[watcher.changes evenkeel-watcher evenkeel-grouper evenkeel-planner evenkeel-actuator]")
}
