package readers_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
	"evenkeel.dev/evenkeel/services/internal/service/readers"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// setup is a server with the logs of the clusters a and b, each of which has a plan.
type setup struct {
	*testing.T
	watcher, planner, reader *bus.Conn
	// stopGate is nil where the gate is part of the server.
	stopGate func()
	plans    *bus.Writer
}

func onEachServer(t *testing.T, test func(*setup)) {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	run := func(s *setup) {
		for _, cluster := range []string{"b", "a"} {
			must(s.watcher.Create(s.Context(), cluster, 1))
			s.plans = must(must(s.planner.Open(s.Context(), cluster)).Claim(s.Context(), "planner", "p"))
			must(s.plans.Publish(s.Context(), &events.Plan{ID: "first"}))
		}
		test(s)
	}
	t.Run("embedded", func(t *testing.T) {
		own := must(embedded.Start(embedded.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { _ = own.Close() })
		run(&setup{T: t, watcher: own.Bus, planner: own.Bus, reader: servicetest.Connect(t, own.URL(), "", quiet).Bus})
	})
	t.Run("deploy", func(t *testing.T) {
		for user := range strings.FieldsSeq("WATCHER GROUPER PLANNER ACTUATOR PROPORTIONAL SUBSETS AUDITOR") {
			t.Setenv("EVENKEEL_"+user+"_PASSWORD", "secret")
		}
		url := servicetest.NewServer(t, must(server.ProcessConfigFile("../../../../deploy/nats/evenkeel.conf"))).ClientURL()
		as := func(user, inbox string) *bus.Conn {
			return servicetest.Connect(t, url, user, nats.UserInfo(user, "secret"), nats.CustomInboxPrefix(inbox), quiet).Bus
		}
		gate := as("grouper", "_GROUPER")
		if err := readers.Serve(gate); err != nil {
			t.Fatal(err)
		}
		must(gate.JetStream().AccountInfo(t.Context())) // the server has the subscription by then
		run(&setup{
			T: t, watcher: as("watcher", "_WATCHER"), planner: as("planner", "_PLANNER"), reader: as("auditor", "_INBOX"), stopGate: gate.Close,
		})
	})
}

func (s *setup) stream(conn *bus.Conn) jetstream.Stream {
	return must(conn.JetStream().Stream(s.Context(), "evenkeel-a"))
}

// contents counts the messages of every stream.
func (s *setup) contents() (counts string) {
	for _, name := range []string{"evenkeel-a", "evenkeel-b", "KV_evenkeel-leases"} {
		counts += fmt.Sprint(name, ":", must(s.watcher.JetStream().Stream(s.Context(), name)).CachedInfo().State.Msgs, " ")
	}
	return counts
}

func (s *setup) ask(api, body string) string {
	return string(must(s.reader.JetStream().Conn().Request("$JS.API."+api, []byte(body), servicetest.Patience)).Data)
}

func (s *setup) readsPlans(conn *bus.Conn, want string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), servicetest.Patience)
	defer cancel()
	var got []string
	for m, err := range must(conn.Open(ctx, "a")).Read(ctx, bus.Query{Kinds: []events.Kind{events.KindPlan}}) {
		got = append(got, must(must(m, err).Body()).(*events.Plan).ID)
	}
	if strings.Join(got, " ") != want {
		s.Errorf("read the plans %q, want %q", got, want)
	}
}

func TestAReaderCannotHaveTheServerStoreAnything(t *testing.T) {
	onEachServer(t, func(s *setup) {
		must(s.watcher.JetStream().CreateKeyValue(s.Context(), jetstream.KeyValueConfig{Bucket: "evenkeel-leases"}))
		before, conn := s.contents(), s.reader.JetStream().Conn()
		for i, target := range []string{
			"evenkeel.a.planner.plan", "evenkeel.b.planner.claim", "$KV.evenkeel-leases.planner.clusters.a", "$JS.API.STREAM.PURGE.evenkeel-b",
		} {
			name := fmt.Sprint("pull", i)
			must(s.stream(s.reader).CreateConsumer(s.Context(), jetstream.ConsumerConfig{Durable: name}))
			for _, api := range []string{"INFO", "STREAM.INFO.evenkeel-a", "CONSUMER.MSG.NEXT.evenkeel-a." + name, "CONSUMER.CREATE.evenkeel-a"} {
				if err := conn.PublishRequest("$JS.API."+api, target, nil); err != nil {
					s.Fatal(err)
				}
			}
			for _, field := range []string{"deliver_subject", "Deliver_Subject"} {
				body := fmt.Sprintf(`{"stream_name":"evenkeel-a","config":{%q:%q,"ack_policy":"none"}}`, field, target)
				if got := s.ask("CONSUMER.CREATE.evenkeel-a", body); !strings.Contains(got, "must begin with _INBOX") {
					s.Errorf("a consumer that delivers to %s gave %s", target, got)
				}
			}
		}
		s.readsPlans(s.reader, "first")
		if after := s.contents(); after != before {
			s.Errorf("the streams had %s, and now have %s", before, after)
		}
	})
}

func TestAReaderCannotTouchAServicesConsumer(t *testing.T) {
	onEachServer(t, func(s *setup) {
		name := must(s.stream(s.planner).CreateConsumer(s.Context(), jetstream.ConsumerConfig{InactiveThreshold: time.Hour})).CachedInfo().Name
		for api, config := range map[string]string{
			"DELETE.evenkeel-a." + name:         "",
			"CREATE.evenkeel-a." + name:         `"inactive_threshold":1`,
			"CREATE.evenkeel-a":                 `"name":"` + name + `"`,
			"DURABLE.CREATE.evenkeel-a." + name: `"durable_name":"` + name + `"`,
		} {
			if got := s.ask("CONSUMER."+api, `{"stream_name":"evenkeel-a","config":{`+config+`}}`); !strings.Contains(got, "is a service's") {
				s.Errorf("%s gave %s", api, got)
			}
		}
		if got := s.ask("CONSUMER.CREATE.KV_evenkeel-leases", "{}"); !strings.Contains(got, "only have consumers on a cluster's log") {
			s.Errorf("a consumer of the leases gave %s", got)
		}
		for _, api := range []string{"NAMES.evenkeel-a", "LIST.evenkeel-a", "PAUSE.evenkeel-a." + name, "LEADER.STEPDOWN.evenkeel-a." + name} {
			if servicetest.MayPublish(s, s.reader, "$JS.API.CONSUMER."+api) {
				s.Errorf("a reader may ask for %s", api)
			}
		}
		if got := must(s.stream(s.planner).Consumer(s.Context(), name)).CachedInfo().Config.InactiveThreshold; got != time.Hour {
			s.Errorf("the consumer now goes after %s", got)
		}
	})
}

func TestReadersCannotUseUpALogsConsumers(t *testing.T) {
	onEachServer(t, func(s *setup) {
		log, made := s.stream(s.reader), 0
		for ; made <= readers.MaxConsumers; made++ {
			if _, err := log.CreateConsumer(s.Context(), jetstream.ConsumerConfig{MemoryStorage: true, InactiveThreshold: time.Hour}); err != nil {
				break
			}
		}
		if made != readers.MaxConsumers {
			s.Errorf("a reader made %d consumers", made)
		}
		s.readsPlans(s.planner, "first")
	})
}

func TestEveryKindOfSubscriberWorks(t *testing.T) {
	onEachServer(t, func(s *setup) {
		const subject = "evenkeel.a.planner.plan"
		conn := s.reader.JetStream().Conn()
		plain := must(conn.SubscribeSync(subject))
		pushed := must(must(conn.JetStream()).SubscribeSync(subject, nats.OrderedConsumer(), nats.DeliverNew()))
		pulled := must(s.stream(s.reader).CreateOrUpdateConsumer(s.Context(), jetstream.ConsumerConfig{
			Durable: "mine", FilterSubject: subject, DeliverPolicy: jetstream.DeliverNewPolicy,
		}))
		must(s.plans.Publish(s.Context(), &events.Plan{ID: "second"}))
		next := must(pulled.Next())
		heard, delivered := must(plain.NextMsg(servicetest.Patience)), must(pushed.NextMsg(servicetest.Patience))
		for _, data := range [][]byte{heard.Data, delivered.Data, next.Data()} {
			if !strings.Contains(string(data), "second") {
				s.Errorf("a subscriber got %s", data)
			}
		}
		if err := errors.Join(next.DoubleAck(s.Context()), s.stream(s.reader).DeleteConsumer(s.Context(), "mine")); err != nil {
			s.Error(err)
		}
		s.readsPlans(s.reader, "first second")
		if s.stopGate != nil { // evenkeel's own commands read on while every service is down
			s.stopGate()
			s.readsPlans(s.reader, "first second")
		}
	})
}
