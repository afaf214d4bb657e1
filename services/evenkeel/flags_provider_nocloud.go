//go:build nocloud

package main

import (
	"errors"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var (
	openAKS, openGKE                  = notBuilt, notBuilt
	openAzureRegion, openGoogleRegion = regionNotBuilt, regionNotBuilt
	openAWSRegion                     = regionNotBuilt

	errNotBuilt = errors.New("--cloud-provider: this binary was built with the tag nocloud, as by `make demo`; " +
		"`make build` makes one with AWS, AKS and GKE")
)

func notBuilt(managed.Config) (*managed.Provider, error) { return nil, errNotBuilt }

func openAWS(managed.Config, string) (*managed.Provider, error) { return nil, errNotBuilt }

func regionNotBuilt(managed.Config, string) (provider.Cataloguer, error) { return nil, errNotBuilt }
