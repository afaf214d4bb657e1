package status

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

type site struct {
	t   testing.TB
	url string
}

func serve(t testing.TB, config Config) site {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config.Listener = listener
	ended := make(chan error)
	go func() { ended <- Run(t.Context(), config) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return site{t, "http://" + listener.Addr().String()}
}

func (s site) request(method, path, host string) (int, string) {
	request, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (s site) await(path string, texts ...string) (page string) {
	s.t.Helper()
	for _, text := range texts {
		servicetest.Eventually(s.t, path+" says "+text, func() bool {
			_, page = s.request(http.MethodGet, path, "")
			return strings.Contains(page, text)
		})
	}
	return page
}

func publish(t *testing.T, c *servicetest.Cluster, name string, bodies ...events.Body) {
	writer, err := c.Log.Claim(t.Context(), name, "test")
	for _, body := range bodies {
		if err == nil {
			_, err = writer.Publish(t.Context(), body)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestThePageShowsPlansAsText(t *testing.T) {
	const markup, escaped = `<img src=x onerror="alert(1)">`, `&lt;img src=x onerror=&#34;alert(1)&#34;&gt;`
	link := servicetest.Link(t)
	c := servicetest.NewCluster(t, link, 2)
	c.Publish(&events.Changes{Pods: []events.Pod{{Name: "shop/big", Shape: "large", Owner: markup, Refused: true, Refusal: markup}}})
	why := func(code string) []events.Reason { return []events.Reason{{Code: code, Message: code + markup}} }
	now := events.At(time.Now())
	publish(t, c, "planner",
		&events.Plan{Time: now, Staying: []events.Staying{{Node: "a0", Blockers: why("LocalStorage")}}, StayingCount: 1},
		&events.Plan{
			Time: now, ScaleUpOnly: true, Unplaced: []events.Unplaced{{Owner: markup, Count: 1,
				Reasons: why("Taint")}}, Warnings: why("SpotOnly"),
			ScaleUp: []events.ScaleUp{{Order: "1", NodeGroup: "MachineDeployment/default/a", From: 1, To: 2, Reasons: why("PendingPods")}},
		})
	s := serve(t, Config{Link: link})
	s.await("/", "Grow a from 1 to 2", ">ordered<")
	publish(t, c, "actuator", &events.Outcome{Order: "1", Result: events.OutOfStock, Message: markup})
	pages := s.await("/", ">out-of-stock<", "LocalStorage"+escaped, "Taint"+escaped, "SpotOnly"+escaped,
		"PendingPods"+escaped, "<strong>1.50</strong>") +
		s.await("/explain?kind=pod&name=big", "gets a new node", escaped) +
		s.await("/explain?kind=group&name=a", "zones are level") +
		s.await("/explain?kind=node&name=%3Cimg+src%3Dx", "These come closest")
	if strings.Contains(pages, "<img src=x") {
		t.Errorf("markup got through:\n%s", pages)
	}
}

func TestAStockOutIsOneStoryAmongPagesOfDecisions(t *testing.T) {
	link := servicetest.Link(t)
	c := servicetest.NewCluster(t, link, 1)
	const a, b = "MachineDeployment/default/a", "MachineDeployment/default/b"
	now, web := events.At(time.Now()), []events.Demand{{Owner: "ReplicaSet/shop/web", Count: 2}}
	plans := []events.Body{
		&events.Plan{Time: now, ScaleUp: []events.ScaleUp{{Order: "1", NodeGroup: a, From: 1, To: 3, For: web}}},
		&events.Plan{
			Time: now, Backoffs: []events.Backoff{{NodeGroup: a, Until: now.Add(time.Hour), Message: "no capacity"}},
			Cancel:  []events.Cancel{{Order: "2", NodeGroup: a, Machine: "a1"}, {Order: "3", NodeGroup: a, Machine: "a2"}},
			ScaleUp: []events.ScaleUp{{Order: "4", NodeGroup: b, From: 0, To: 1, For: web}},
		},
	}
	for i := range 40 {
		node := fmt.Sprint("old-", i)
		plans = append(plans, &events.Plan{Time: now, ScaleDown: []events.ScaleDown{{Order: node, NodeGroup: b, Node: node}}})
	}
	publish(t, c, "planner", plans...)
	publish(t, c, "actuator", &events.Outcome{Order: "1", Result: events.Applied}, &events.Outcome{Order: "4", Result: events.Applied})
	s := serve(t, Config{Link: link})
	if first := s.await("/", "30 of 42 in the last six hours", "page=2"); strings.Contains(first, "Grow a") {
		t.Error("the oldest order is on the first page")
	}
	s.await("/decisions?page=2", "Grow a from 1 to 3", ">failed<", "no capacity", "deleted 2 machines", "fell back to", ">ready<")
	if failed := s.await("/decisions?filter=FAILED+web", "Grow a"); strings.Count(failed, `id="order:`) != 1 {
		t.Errorf("want one order:\n%s", failed)
	}
	s.await("/explain?kind=group&name=a", "Grow a from 1 to 3", "kind=node&amp;name=a0")
	s.await("/decisions?filter=nonesuch", "matches the filter")
	if own := s.await("/decisions?node=old-3", "Remove old-3"); strings.Count(own, `id="order:`) != 1 {
		t.Errorf("a node's decisions are:\n%s", own)
	}
	s.await("/explain?name=old-7", "Node old-7 has gone", "Remove old-7")
}

func TestSearchNeedsNoKindAndTellsAGonePodFromATypo(t *testing.T) {
	link := servicetest.Link(t)
	c := servicetest.NewCluster(t, link, 1)
	c.Publish(&events.Changes{Pods: []events.Pod{
		{Name: "shop/checkout-6d9f7-x2k4p", Shape: "large", Owner: "ReplicaSet/shop/checkout-6d9f7"},
	}})
	s := serve(t, Config{Link: link})
	for name, want := range map[string]string{
		"a0": "Node a0 ", "b": "Group MachineDeployment/default/b ", "shop/checkout": "Workload Deployment/shop/checkout has 1 pod",
		"chekout": ">shop/checkout-6d9f7-x2k4p</a>", "shop/checkout-6d9f7-99zzq": "it has probably gone", "payments": "Nothing is called",
	} {
		s.await("/explain?name="+name, want)
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	link := servicetest.Link(t)
	servicetest.NewCluster(t, link, 1)
	other := link
	other.Cluster = "other"
	servicetest.NewCluster(t, other, 2)
	one, fleet := serve(t, Config{Link: link}), serve(t, Config{Link: link, Fleet: true})
	fleet.await("/", "<option>other</option>", "<strong>3</strong>")
	fleet.await("/?cluster=other", "<strong>6</strong>")
	for _, c := range []struct {
		site               site
		method, path, host string
		want               int
	}{
		{one, http.MethodGet, "/?cluster=other", "", http.StatusNotFound},
		{fleet, http.MethodGet, "/?cluster=*", "", http.StatusNotFound},
		{one, http.MethodPost, "/", "", http.StatusMethodNotAllowed},
		{one, http.MethodGet, "/", "rebound.example:8086", http.StatusMisdirectedRequest},
		{one, http.MethodGet, "/", "localhost:9000", http.StatusOK},
		{one, http.MethodGet, "/explain?kind=secret&name=a", "", http.StatusNotFound},
		{one, http.MethodGet, "/explain?kind=pod&name=" + strings.Repeat("x", 5000), "", http.StatusNotFound},
	} {
		if got, _ := c.site.request(c.method, c.path, c.host); got != c.want {
			t.Errorf("%s %.40s for host %q: got %d, want %d", c.method, c.path, c.host, got, c.want)
		}
	}
}

func TestALogIsReadOnlyWhileSomebodyLooks(t *testing.T) {
	link := servicetest.Link(t)
	link.Health = new(service.Health)
	c := servicetest.NewCluster(t, link, 1)
	reading := func() bool {
		info, err := c.Log.Info(context.WithoutCancel(t.Context()))
		return err != nil || info.State.Consumers > 0
	}
	s := serve(t, Config{Link: link, Linger: time.Second})
	if s.await("/assets/page.css", "color-scheme"); reading() {
		t.Fatal("the log is read before anybody has asked for it")
	}
	for range 2 {
		servicetest.Eventually(t, "a viewer makes it read", func() bool { return s.await("/", "<strong>3</strong>") != "" && reading() })
		servicetest.Eventually(t, "it stops reading", func() bool { return !reading() })
	}
}

func BenchmarkPageOf5000Nodes(b *testing.B) {
	s := stateOf(b, 100, 50)
	for b.Loop() {
		if err := templates.ExecuteTemplate(io.Discard, "page.html", &page{Overview: describe(s, past{since: 1}, s.Heard)}); err != nil {
			b.Fatal(err)
		}
	}
}
