package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"k8s.io/client-go/util/cert"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachServiceWorksWithinItsPermissionsAndNoFurther(t *testing.T) {
	says := map[string][]events.Body{
		"watcher":      {&events.SnapshotChunk{}, &events.Changes{}, &events.Heartbeat{}},
		"grouper":      {&events.Grouping{}},
		"planner":      {&events.Checkpoint{Service: "planner", Memory: []byte("{}")}, &events.Plan{}},
		"actuator":     {&events.Outcome{}},
		"proportional": {&events.Checkpoint{Service: "proportional"}, &events.WorkloadChange{}},
		"subsets":      {&events.WorkloadChange{}},
		"auditor":      nil,
	}
	for name := range says {
		t.Setenv("EVENKEEL_"+strings.ToUpper(name)+"_PASSWORD", "of-"+name)
	}
	nats := servicetest.NewServer(t, must(server.ProcessConfigFile("../../deploy/nats/evenkeel.conf")))
	links := map[string]service.Link{}
	for name := range says {
		flags := busFlags{url: "nats://" + name + ":of-" + name + "@" + nats.Addr().String(), cluster: "test", inbox: "_" + strings.ToUpper(name)}
		if name == "auditor" {
			flags.inbox = "_INBOX"
		}
		flags.retention = service.Retention{State: time.Nanosecond, Decisions: time.Nanosecond, MaxBytes: 1 << 30}
		open := must(flags.open(slog.New(slog.NewTextHandler(t.Output(), nil))))
		t.Cleanup(open.close)
		if name == "subsets" {
			if err := flags.serveReaders(open); err != nil {
				t.Fatal(err)
			}
		}
		links[name] = open.Link
	}

	ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
	defer cancel()
	// The watcher's last turn trims the log.
	for _, name := range []string{"watcher", "grouper", "planner", "actuator", "proportional", "subsets", "watcher", "watcher"} {
		work := func(ctx context.Context, log *service.Log) error { return sayAll(ctx, log, says[name]) }
		var err error
		if name == "watcher" {
			err = service.Announce(ctx, links[name], name, work)
		} else {
			fleet, done := context.WithCancel(ctx)
			err = service.Fleet(fleet, links[name], name, func(ctx context.Context, link service.Link) error {
				defer done()
				return service.Lead(ctx, link, name, work)
			})
			done()
		}
		if err := errors.Join(err, ctx.Err(), links[name].Bus.JetStream().Conn().LastError()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	log := must(links["auditor"].Bus.Open(ctx, "test"))
	must(log.Record(ctx, io.Discard, time.Time{}, time.Time{}))
	if got := must(log.Info(ctx)).State.Subjects["evenkeel.test.watcher.snapshot-end"]; got > 2 {
		t.Errorf("%d snapshots are left, so the watcher could not trim", got)
	}

	for name, link := range links {
		forbidden := []string{"$JS.API.STREAM.DELETE.evenkeel-test", "$JS.API.STREAM.UPDATE.evenkeel-test",
			"$JS.API.STREAM.MSG.DELETE.evenkeel-test"}
		if name != "watcher" {
			forbidden = append(forbidden, "$JS.API.STREAM.PURGE.evenkeel-test")
		}
		for other := range says {
			if other != name {
				forbidden = append(forbidden, "$KV.evenkeel-leases."+other+".clusters.test", bus.Subject("test", other, events.KindClaim))
			}
			for _, body := range events.Bodies() {
				own := slices.ContainsFunc(says[name], func(b events.Body) bool { return b.Kind() == body.Kind() })
				if other != name || !own && body.Kind() != events.KindClaim && body.Kind() != events.KindSnapshotEnd {
					forbidden = append(forbidden, bus.Subject("test", other, body.Kind()))
				}
			}
		}
		for _, subject := range forbidden {
			if servicetest.MayPublish(t, link.Bus, subject) {
				t.Errorf("the %s may publish on %s", name, subject)
			}
		}
	}
	if !servicetest.MayPublish(t, links["planner"].Bus, "evenkeel.test.planner.plan") {
		t.Error("the planner may not publish a plan")
	}
}

func sayAll(ctx context.Context, log *service.Log, bodies []events.Body) error {
	for _, body := range bodies {
		sequence, err := log.Publish(ctx, body)
		if err == nil && body.Kind() == events.KindSnapshotChunk {
			_, err = log.Publish(ctx, &events.SnapshotEnd{FirstSequence: sequence, Chunks: 1})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestAServiceRefusesAServerOlderThanItsWritesNeed(t *testing.T) {
	address := servicetest.NewServer(t, &server.Options{}).Addr().String()
	for version, refused := range map[string]bool{"2.9.25": true, "2.10.29": true, "2.11.0": false, "3.0.0": false} {
		url := announcing(t, address, version)
		_, err := must(servicetest.Connect(t, url, "a").Create(t.Context())).Claim(t.Context(), "planner", "a")
		if refused {
			ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
			_, atStart := execute(ctx, "planner", "--nats-url", url)
			if cancel(); !strings.Contains(fmt.Sprint(atStart), version+", and evenkeel needs 2.11") {
				t.Errorf("a planner on %s gave %v", version, atStart)
			}
		}
		if (err != nil) != refused {
			t.Errorf("a claim on %s gave %v", version, err)
		}
	}
}

// announcing returns the URL of a proxy behind which a server seems to be of another version.
func announcing(t *testing.T, address, version string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream := must(net.Dial("tcp", address))
			go func() {
				defer client.Close()
				replies := bufio.NewReader(upstream)
				for line, err := replies.ReadString('\n'); err == nil; line, err = replies.ReadString('\n') {
					if strings.HasPrefix(line, "INFO ") {
						line = strings.Replace(line, server.VERSION, version, 1)
					}
					fmt.Fprint(client, line)
				}
			}()
			go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
		}
	}()
	return listener.Addr().String()
}

func TestMutualTLS(t *testing.T) {
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair := must(tls.X509KeyPair(chain, key))
	nats := servicetest.NewServer(t, &server.Options{TLSTimeout: 60, TLSConfig: &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert,
	}})
	flags := busFlags{url: nats.ClientURL(), cluster: "test"}
	if _, err := flags.open(slog.Default()); !errors.As(err, new(x509.UnknownAuthorityError)) {
		t.Errorf("an unknown authority gave %v", err)
	}
	flags.tlsCA = tempFile(t, chain)
	if _, err := flags.open(slog.Default()); err == nil {
		t.Error("it connected without a certificate")
	}
	flags.tlsCert, flags.tlsKey = tempFile(t, chain), tempFile(t, key)
	open := must(flags.open(slog.Default()))
	defer open.close()
	must(open.Create(t.Context()))
}

func TestACredentialsFile(t *testing.T) {
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	accounts := new(server.MemAccResolver)
	if err := accounts.Store(must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	system := must(must(nkeys.CreateAccount()).PublicKey())
	if err := accounts.Store(system, must(jwt.NewAccountClaims(system).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	nats := servicetest.NewServer(t, &server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts,
		SystemAccount: system})
	flags := busFlags{url: nats.ClientURL(), cluster: "test"}
	if _, err := flags.open(slog.Default()); err == nil || !strings.Contains(err.Error(), "Authorization Violation") {
		t.Errorf("no credentials gave %v", err)
	}
	token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
	flags.credentials = tempFile(t, must(jwt.FormatUserConfig(token, must(user.Seed()))))
	must(flags.open(slog.Default())).close()
}
