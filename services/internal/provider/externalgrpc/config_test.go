package externalgrpc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, text string) (Connection, error) {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadConnection(path)
}

func TestAConfigIsReadHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		"address: server:8086\ngrpc_timeout: 10s\n",
		"\ufeff---\r\n# ours\r\naddress: \"server:8086\"\r\ngrpc_timeout: 10s\r\n",
		`{"address": "server:8086", "grpc_timeout": "10s", "cert": ""}`,
	} {
		if c, err := read(t, text); err != nil || c != (Connection{Address: "server:8086", Timeout: "10s"}) {
			t.Errorf("%q: got %+v, %v", text, c, err)
		}
	}
}

func TestABadConfigNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "address",
		"address: server":                    "address",
		"address: https://server:1":          "address",
		"address: a:1\ngrpc_timeout: 5":      "grpc_timeout",
		"address: a:1\ngrpc_timeout: -5s":    "grpc_timeout",
		"address: a:1\ncacert: ca.pem":       "together",
		"address: a:1\ncertificate: a.pem":   "certificate",
		"address: a:1\naddress: b:1":         "already set",
		"# " + strings.Repeat("long", 1<<15): "limit",
	} {
		if _, err := read(t, text); !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "/config") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}
