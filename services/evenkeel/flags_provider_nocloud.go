//go:build nocloud

package main

import (
	"errors"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var openAKS, openGKE = notBuilt, notBuilt

func notBuilt(managed.Config) (*managed.Provider, error) {
	return nil, errors.New("--cloud-provider: this binary was built with the tag nocloud, as by `make demo`; " +
		"`make build` makes one with AKS and GKE")
}
