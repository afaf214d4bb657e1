package provider_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/externalgrpc"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

// identity is a certificate that signs itself, and its key, as files.
type identity struct{ cert, key string }

func (s *stage) write(name string, text []byte) string {
	path := filepath.Join(s.TempDir(), name)
	s.succeeds(os.WriteFile(path, text, 0o600))
	return path
}

func (s *stage) newIdentity() identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	own := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, own, own, key.Public(), key))))
	return identity{s.write("cert", must(cert.EncodeCertificates(signed))), s.write("key", must(keyutil.MarshalPrivateKeyToPEM(key)))}
}

// newGRPC serves with mutual TLS. The endpoint of its configuration is the text of the file.
func newGRPC(old bool) func(*stage, []group) backend {
	return func(s *stage, groups []group) backend {
		peer, theirs, ours := providertest.NewGRPC(groups...), s.newIdentity(), s.newIdentity()
		peer.Old = old
		server := httptest.NewUnstartedServer(peer.Handler())
		server.EnableHTTP2, server.Config.ErrorLog = true, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		server.TLS = &tls.Config{
			Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(theirs.cert, theirs.key))},
			ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: must(cert.NewPool(ours.cert)),
		}
		server.StartTLS()
		p := s.play(&peer.World, "", server)
		s.Cleanup(server.CloseClientConnections)
		p.shortage, p.quota, p.grpc = "SOLD_OUT", "QUOTA_EXCEEDED", peer
		p.config.Endpoint = fmt.Sprintf("address: %s\ncert: %s\nkey: %s\ncacert: %s\n",
			server.Listener.Addr(), ours.cert, ours.key, theirs.cert)
		p.opener = func(config managed.Config) (both, error) {
			return externalgrpc.Open(config, s.write("config", []byte(config.Endpoint)))
		}
		return p
	}
}

var bothVersions = []string{"externalgrpc", "externalgrpc-old"}

func TestAServersTemplatesPricesAndOptionsCount(t *testing.T) {
	own, whole := web("a", 0), web("c", 0)
	own.Taints = []string{"batch=yes:NoSchedule"}
	own.Tags["unneeded"], own.Tags["threshold"], own.Tags["evenkeel-hourly-price"] = "90s", "0.25", "0.192"
	whole.Tags["unneeded"], whole.Tags["whole"] = "90s", "y"
	onClouds(t, bothVersions, []group{own, web("b", 0), whole}, func(s *stage, cloud *played) {
		v := s.watch()
		g, want := v.group("weba"), events.GroupOptions{Threshold: new(250), UnneededTime: new(90 * time.Second), IgnoreDaemonSets: new(true)}
		if diff := cmp.Diff(want, g.Options) + cmp.Diff(events.GroupOptions{}, v.group("webb").Options); diff != "" {
			s.Error(diff)
		}
		if g.Reserved["cpu"] != 140 || g.Labels["pool"] != "web" || g.Labels["kubernetes.io/hostname"] != "" || len(g.Taints) != 1 {
			s.Errorf("got %+v", g)
		}
		if priced := g.PriceMicros != nil && *g.PriceMicros == 192000; priced == cloud.grpc.Old || v.group("webb").PriceMicros != nil {
			s.Errorf("the prices are %v and %v", g.PriceMicros, v.group("webb").PriceMicros)
		}
		if v.group("webc").ID != "" || !strings.Contains(v.problems(), "zeroOrMaxNodeScaling") {
			s.Error(v.problems())
		}
		if _, creates := s.open().(provider.Creator); creates {
			s.Error("it offers to create groups")
		}
	})
}

func TestASlowServerStopsScaleDownUntilItAnswers(t *testing.T) {
	onClouds(t, bothVersions[:1], []group{web("a", 2), web("b", 0)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.config.Endpoint += "grpc_timeout: 1s\n"
		hasty := s.watch()
		stopped := func() bool {
			return slices.ContainsFunc(hasty.latest.Load().Problems, func(p events.Problem) bool {
				return p.StopsScaleDown && strings.Contains(p.Message, "does not answer")
			})
		}
		for _, call := range []string{"Refresh", "NodeGroupNodes"} {
			cloud.grpc.Silent.Store(&call)
			s.eventually("scale-down stops", stopped)
			if len(hasty.machines("weba")) != 2 || len(v.machines("weba")) != 2 {
				s.Error("the machines are forgotten")
			}
			cloud.grpc.Silent.Store(nil)
			s.eventually("it goes on", func() bool { return !stopped() })
		}
	})
}

func TestAServersErrorEndsAnOrderWithoutARepeat(t *testing.T) {
	onClouds(t, bothVersions, []group{web("a", 2)}, func(s *stage, cloud *played) {
		cloud.shortLag()
		v, p, id, node := s.watch(), s.open(), s.id("weba"), s.nodes("weba")[0]
		machine := v.machineOf(node)
		cloud.grpc.Failing.Store(new("NodeGroupDeleteNodes"))
		if err := p.Remove(s.Context(), id, machine, node); !strings.Contains(fmt.Sprint(err), "the cloud said no") {
			s.Fatalf("got %v", err)
		}
		if must(p.Spare(s.Context(), id, machine)) {
			s.Error("the machine counts as leaving")
		}
		cloud.config.Timing.Lag = time.Hour
		p = s.open()
		cloud.grpc.Failing.Store(new("NodeGroupIncreaseSize"))
		err := p.Grow(s.Context(), id, 2, 3)
		if !strings.Contains(fmt.Sprint(err), "the cloud said no") || errors.Is(err, provider.ErrRefused) {
			s.Fatalf("got %v", err)
		}
		s.refuses("a growth while that may have counted", p.Grow(s.Context(), id, 2, 4))
	})
}

func TestATargetWithoutMachinesIsLoweredOnce(t *testing.T) {
	unfilled := web("a", 1)
	unfilled.Vanish = true
	onClouds(t, bothVersions, []group{unfilled}, func(s *stage, cloud *played) {
		cloud.shortLag()
		v, id := s.watch(), s.id("weba")
		s.succeeds(s.open().Grow(s.Context(), id, 1, 5))
		cloud.Lag(time.Second)
		s.gate().Spoil(providertest.LoseAnswer)
		s.succeeds(s.open().(provider.Retractor).Retract(s.Context(), id, 5, 3))
		if missing := cloud.Group("weba").Missing; missing != 2 || !v.group("weba").Retractable {
			s.Errorf("%d are missing", missing)
		}
	})
}

func TestEachSideOfTheConnectionIsChecked(t *testing.T) {
	onClouds(t, bothVersions[:1], nil, func(s *stage, cloud *played) {
		lines, stranger := strings.Split(cloud.config.Endpoint, "\n"), s.newIdentity()
		for what, text := range map[string][]string{
			"plain text":       lines[:1],
			"another client":   {lines[0], "cert: " + stranger.cert, "key: " + stranger.key, lines[3]},
			"another's server": {lines[0], lines[1], lines[2], "cacert: " + stranger.cert},
		} {
			cloud.config.Endpoint = strings.Join(text, "\n")
			ctx, stop := context.WithCancel(s.Context())
			if err := s.open().Watch(ctx, func(provider.Inventory) { stop() }); !errors.Is(err, managed.ErrUnreachable) {
				s.Errorf("%s: got %v", what, err)
			}
			stop()
		}
	})
}
