// Package servicetest gives a test a real bus.
package servicetest

import (
	"log/slog"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
)

// Link starts an embedded server with an empty log, and stops it when the test ends.
func Link(t testing.TB) service.Link {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := embedded.Start(embedded.Config{Dir: t.TempDir(), Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	link := service.Link{Bus: server.Bus, Cluster: "test", Replica: "test", Logger: logger}
	if _, err := link.Bus.Create(t.Context(), link.Cluster, 1); err != nil {
		t.Fatal(err)
	}
	return link
}
