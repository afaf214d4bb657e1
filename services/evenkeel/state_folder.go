package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// stateFolder is where `run` keeps a cluster's log unless it is told otherwise. The API server's
// address is part of it, since most clusters keep the default name and must not share timers and orders.
func stateFolder(cluster, apiServer string, dryRun bool) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no folder to keep the log in: %w; give --data-dir", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	sum := sha256.Sum256([]byte(apiServer))
	name := fmt.Sprintf("%s-%x", cluster, sum[:4])
	if dryRun {
		name += "-dry-run"
	}
	base = filepath.Join(base, "evenkeel")
	if err := os.MkdirAll(base, 0o700); err != nil {
		return "", fmt.Errorf("no folder to keep the log in: %w; give --data-dir", err)
	}
	return filepath.Join(base, name), nil
}
