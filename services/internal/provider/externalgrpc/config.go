package externalgrpc

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

const (
	defaultTimeout = 5 * time.Second
	maxConfigBytes = 64 << 10
)

// Connection is the file that --cloud-config names, with Cluster Autoscaler's keys.
type Connection struct {
	Address string `json:"address"`
	// Key, Cert and CACert are paths.
	Key    string `json:"key"`
	Cert   string `json:"cert"`
	CACert string `json:"cacert"`
	// Timeout bounds each read.
	Timeout string `json:"grpc_timeout"`
}

// ReadConnection refuses a key that it does not know, since a misspelt cert would mean plain text.
func ReadConnection(path string) (c Connection, err error) {
	file, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	text, err := manifest.ReadWhole(file, maxConfigBytes)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &c)
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c Connection) check() error {
	if _, port, err := net.SplitHostPort(c.Address); err != nil || port == "" {
		return fmt.Errorf("address: %.80q is not HOST:PORT", c.Address)
	}
	if timeout, err := time.ParseDuration(c.Timeout); c.Timeout != "" && (err != nil || timeout <= 0) {
		return fmt.Errorf("grpc_timeout: %.80q is not a duration such as 5s", c.Timeout)
	}
	if c.Cert+c.Key+c.CACert != "" && (c.Cert == "" || c.Key == "" || c.CACert == "") {
		return errors.New("cert, key and cacert must be given together, or none of them for plain text")
	}
	return nil
}

func (c Connection) timeout() time.Duration {
	if timeout, err := time.ParseDuration(c.Timeout); err == nil {
		return timeout
	}
	return defaultTimeout
}

// credentials read our certificate again for each connection, so that it can be renewed without a restart.
func (c Connection) credentials() (credentials.TransportCredentials, error) {
	if c.Cert == "" {
		return insecure.NewCredentials(), nil
	}
	load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return nil, fmt.Errorf("cert and key: %w", err)
	}
	authority, err := os.ReadFile(c.CACert)
	if err != nil {
		return nil, fmt.Errorf("cacert: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("cacert: %s has no certificate", c.CACert)
	}
	return credentials.NewTLS(&tls.Config{RootCAs: roots, GetClientCertificate: load, MinVersion: tls.VersionTLS12}), nil
}
